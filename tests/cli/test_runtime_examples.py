"""The examples that use the model runtime without a pipeline."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def example(onnxruntime, build_dir):
    def find(name):
        path = build_dir / "examples" / name
        if not path.exists():
            pytest.skip("the examples are not built")
        return path

    return find


def test_classify_converts_bytes_for_a_float_model(example, program, build_dir):
    model = build_dir / "tests/fixtures/classifier.onnx"
    Image.new("RGB", (32, 32), (10, 51, 204)).save("blue.ppm")
    assert program(example("classify"), model, "blue.ppm").stdout == "class 2, score 0.800\n"

    Image.new("RGB", (32, 31)).save("short.ppm")
    assert "[31,32,3]" in program(example("classify"), model, "short.ppm", status=1).stderr


def test_classify_knows_a_parrot(example, program, data):
    photo = Image.open(data / "images/photos/parrot.jpg").convert("RGB")
    photo.resize((160, 160), Image.Resampling.BILINEAR).save("parrot.ppm")
    done = program(example("classify"), data / "models/mobilenet_v1_050_160_u8.onnx", "parrot.ppm")
    labels = (data / "models/labels/imagenet1001.txt").read_text().splitlines()
    assert "macaw" in labels[int(done.stdout.split()[1].rstrip(","))]


@pytest.mark.parametrize("count", [0, 1, 50])
def test_the_loop_keeps_every_frame_in_order(example, program, build_dir, count):
    frames = np.random.default_rng(1).random((count, 3, 32 * 32), np.float32)
    frames.tofile("in.bin")
    model = build_dir / "tests/fixtures/classifier.onnx"
    with Path("in.bin").open("rb") as source, Path("out.bin").open("wb") as sink:
        done = program(example("async-loop"), model, stdin=source, stdout=sink)
    assert done.stderr.startswith(f"{count} frames")
    means = np.fromfile("out.bin", np.float32).reshape(count, 3)
    np.testing.assert_allclose(means, frames.mean(axis=2), atol=1e-5)


@pytest.mark.parametrize(("prompt", "count"), [("", 200), ("Once upon a time", 196)])
def test_generate_tells_the_expected_story(example, program, data, prompt, count):
    model = data / "models/llm/stories260K.onnx"
    done = program(example("generate"), model, model.with_suffix(".vocab.json"), str(count), prompt)
    expected = json.loads((data / "expected/stories260K_greedy.json").read_text())
    assert done.stdout == expected["text"] + "\n"


def test_generate_refuses_another_models_vocabulary(example, program, build_dir):
    Path("words.json").write_text('[{"piece": "a"}]')
    model = build_dir / "tests/fixtures/llm.onnx"
    done = program(example("generate"), model, "words.json", "5", status=1)
    assert "not a list of 16 pieces" in done.stderr
