"""Models that start from sound, and models with state."""

import json
import re
import shlex
import shutil
import wave
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
import scene

SUMS = """\
model:
  path: sums.onnx
  state: [{output: next, input: total}]
audio: {rate: 8000, hop: 3}
decode: {type: embedding}
"""


def write_wav(path, samples, rate):
    with wave.open(path, "wb") as file:
        file.setparams((samples.ndim, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def windows(samples, size, hop):
    padded = np.pad(samples / 32768, (size - hop, -len(samples) % hop)).astype(np.float32)
    return [padded[start : start + size] for start in range(0, len(samples), hop)]


@pytest.fixture
def sums(onnxruntime, build_dir):
    """A model that adds up its windows of four samples, and a file of ten. Gives its answers."""
    shutil.copy(build_dir / "tests/fixtures/sums.onnx", ".")
    Path("sums.yaml").write_text(SUMS)
    samples = np.arange(1, 11) * 2048
    write_wav("a.wav", samples, 8000)
    return np.cumsum(windows(samples, 4, 3), axis=0)


def embeddings(text):
    return np.array([line["embedding"] for line in lines(text)])


def test_windows_overlap_carry_their_times_and_each_file_starts_afresh(npu, sums):
    write_wav("b.wav", np.stack([np.arange(1, 11) * 2048] * 2, axis=1), 8000)
    text = npu("run", "sums.yaml", "-i", "a.wav", "-i", "b.wav").stdout
    np.testing.assert_allclose(embeddings(text), np.concatenate([sums, sums]), atol=1e-3)
    times = [(line["source"], line["time"], line["duration"]) for line in lines(text)[:4]]
    assert times == [("a.wav", at / 8000, min(3, 10 - at) / 8000) for at in (0, 3, 6, 9)]


def test_the_long_form_and_its_launch_line_give_the_same(npu, program, sums):
    Path("long.yaml").write_text(npu("expand", "sums.yaml").stdout)
    assert npu("expand", "long.yaml").stdout == Path("long.yaml").read_text()
    line = npu("pipeline", "long.yaml", "-i", "a.wav").stdout.removeprefix("gst-launch-1.0")
    text = program("gst-launch-1.0", "-q", *shlex.split(line)).stdout
    np.testing.assert_allclose(embeddings(text), sums, atol=1e-3)


def test_state_starts_as_its_value_and_other_rates_are_resampled(npu, sums):
    Path("sums.yaml").write_text(
        SUMS.replace("  state", "  inputs: [{name: total, value: 2}]\n  state")
    )
    text = npu("run", "sums.yaml", "-i", "a.wav").stdout
    np.testing.assert_allclose(embeddings(text), sums + 2, atol=1e-3)
    write_wav("b.wav", np.zeros(1800), 48000)
    assert len(lines(npu("run", "sums.yaml", "-i", "b.wav").stdout)) == 100


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("output: next", "output: nxt", 'the model has no such output\nhint: did you mean "next"'),
        ("input: total", "input: sum", "the model has no such input"),
        ("[{output: next, input: total}]", "[next]", "must name an output and the input"),
        ("  state: [{output: next, input: total}]\n", "", "state: [{output: NAME, input: total}]"),
        ("hop: 3", "hop: 5", "a window of 4 is too short for a hop of 5"),
        ("rate: 8000, ", "", "rate"),
        ("decode", "preprocess: {}\ndecode", "is for sound"),
    ],
)
def test_a_wrong_manifest_is_told_why(npu, sums, old, new, message):
    Path("sums.yaml").write_text(SUMS.replace(old, new))
    said = npu("check", "sums.yaml", status=1).stderr
    assert all(part in said for part in message.split("\n")), said


def test_a_file_with_no_sound_is_named_and_the_rest_go_on(npu, launch, sums):
    scene.write_clip(launch, "mute.mp4", frames=2)
    Path("empty.wav").write_bytes(b"")
    done = npu("run", "sums.yaml", "-i", "mute.mp4", "-i", "empty.wav", "-i", "a.wav", status=1)
    assert "mute.mp4: it holds no sound" in done.stderr
    assert "empty.wav: " in done.stderr
    assert len(lines(done.stdout)) == 4


@pytest.fixture
def silero(onnxruntime, data, root):
    shutil.copy(data / "models/silero_vad_16k_op15.onnx", ".")
    page = (root / "docs/sound.md").read_text()
    Path("silero.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])


def speak(launch, path, n_buffers):
    """Synthetic speech, and the probabilities from ONNX Runtime with its state looped."""
    launch(
        f"flitetestsrc num-buffers={n_buffers} ! audio/x-raw,channels=1 ! audioresample "
        f"! audio/x-raw,rate=16000 ! wavenc ! filesink location={path}"
    )
    with wave.open(path) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    samples = np.concatenate([np.zeros(n_buffers * 30), samples])
    write_wav(path, samples, 16000)
    session = ort.InferenceSession("silero_vad_16k_op15.onnx")
    state, found = np.zeros((2, 1, 128), np.float32), []
    for window in windows(samples, 576, 512):
        inputs = {"input": window[None], "state": state, "sr": np.array(16000)}
        probability, state = session.run(None, inputs)
        found.append(probability.item())
    assert min(found) < 0.1 < 0.9 < max(found)
    return found


def scores(text):
    return [line["classes"][0]["score"] for line in lines(text)]


def test_silero_equals_onnx_runtime_alone_and_for_two_streams_at_once(npu, launch, silero):
    expected = {"a": speak(launch, "a.wav", 100), "b": speak(launch, "b.wav", 170)}
    text = npu("run", "silero.yaml", "-i", "a.wav").stdout
    np.testing.assert_allclose(scores(text), expected["a"], atol=1e-4)
    branch = "filesrc location={0}.wav ! wavparse ! npuinfer manifest=silero.yaml ! npujson ! "
    launch(" ".join((branch + "filesink location={0}.jsonl").format(name) for name in expected))
    for name, found in expected.items():
        np.testing.assert_allclose(scores(Path(f"{name}.jsonl").read_text()), found, atol=1e-4)
