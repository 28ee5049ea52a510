"""gst-npu run with several manifests."""

import shutil

import scene


def test_a_second_model_classifies_each_detection(npu, cells, build_dir, tmp_path):
    shutil.copy(build_dir / "tests/fixtures/classifier.onnx", tmp_path)
    (tmp_path / "second.yaml").write_text(
        "version: 1\nmodel: {path: classifier.onnx}\npreprocess: {resize: stretch}\n"
        "decode: {type: classification, labels: [r, g, b]}\n"
    )
    scene.picture(colour="blue").save("blue.png")

    done = npu("run", cells, "second.yaml", "-i", "blue.png")

    (line,) = scene.parse_lines(done.stdout)
    scene.assert_finds(line, colour="blue")
    assert line["detections"][0]["classes"][0]["label"] == "b"
    assert "npuprocessmla, second" in done.stderr
