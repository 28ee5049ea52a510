"""gst-npu run with several manifests."""

import shutil

import pytest
import scene


@pytest.fixture(autouse=True)
def second(build_dir, tmp_path):
    shutil.copy(build_dir / "tests/fixtures/classifier.onnx", tmp_path)
    (tmp_path / "second.yaml").write_text(
        "version: 1\nmodel: {path: classifier.onnx}\npreprocess: {resize: stretch}\n"
        "decode: {type: classification, labels: [r, g, b]}\n"
    )


def test_a_second_model_classifies_each_detection(npu, cells):
    scene.picture(colour="blue").save("blue.png")

    done = npu("run", cells, "second.yaml", "-i", "blue.png")

    (line,) = scene.parse_lines(done.stdout)
    scene.assert_finds(line, colour="blue")
    assert line["detections"][0]["classes"][0]["label"] == "b"
    assert "npuprocessmla, second" in done.stderr


@pytest.mark.parametrize(
    "options, classified",
    [
        (["--filter-labels", "blue"], {"blue"}),
        (["--filter-labels", "green, red"], {"red"}),
        (["--min-size", "060"], {"red", "blue"}),
        (["--min-size", "061"], set()),
        (["second.yaml", "--filter-labels", "green", "--filter-labels", "red"], {"red"}),
        (["second.yaml", "--filter-labels", "", "--filter-labels", "green"], {"red", "blue"}),
    ],
)
def test_later_models_are_filtered(npu, cells, options, classified):
    """Each of the two boxes is 80 x 60."""
    picture = scene.picture(colour="blue")
    picture.paste(scene.COLOURS["red"], [0, 0, 80, 60])
    picture.save("a.png")
    (line,) = scene.parse_lines(npu("run", cells, "second.yaml", *options, "-i", "a.png").stdout)
    assert len(line["detections"]) == 2
    assert {box["label"] for box in line["detections"] if box.get("classes")} == classified


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["second.yaml", "--filter-labels", "bleu"], 1, "has red, green, blue"),
        (["--filter-labels", "blue"], 2, "decode.keep"),
        (["second.yaml", "--min-size", "1", "--min-size", "2"], 2, "given 2 times"),
        (["second.yaml", "--min-size", "-1"], 2, "whole number"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(npu, cells, options, status, message):
    scene.picture().save("a.png")
    assert message in npu("run", cells, *options, "-i", "a.png", status=status).stderr
