"""A video's range reaches the model, however little else is said of its colours."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
from onnx import helper

GREY = 20
BT709 = "-colorspace bt709 -color_primaries bt709 -color_trc bt709"
MANIFEST = """model: {path: identity.onnx}
preprocess: {range: [0, 255], resize: stretch}
decode: {type: embedding}
"""
# As limited video, by BT.601 and BT.709 alike.
STRETCHED = (GREY - 16) * 255 / 219


@pytest.fixture(autouse=True)
def files(private_folders, onnxruntime):
    ends = [("x", [1, 3, 2, 2]), ("y", [1, 12])]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, s) for name, s in ends)
    graph = helper.make_graph([helper.make_node("Flatten", ["x"], ["y"])], "g", [x], [y])
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), "identity.onnx")
    Path("m.yaml").write_text(MANIFEST)
    Path("f.yuv").write_bytes(bytes([GREY]) * 4096 + bytes([128]) * 2048)


def assert_grey(output, level):
    assert json.loads(output.splitlines()[0])["embedding"] == pytest.approx([level] * 12, abs=1.5)


@pytest.mark.parametrize("colorimetry, level", [("1:0:0:0", GREY), ("2:0:0:0", STRETCHED)])
def test_caps_with_a_range_and_no_matrix(launch, colorimetry, level):
    caps = f"format=I420,width=64,height=64,framerate=1/1,'colorimetry=(string){colorimetry}'"
    line = f"filesrc location=f.yuv blocksize=6144 ! video/x-raw,{caps} ! npuinfer manifest=m.yaml"
    assert_grey(launch(f"{line} ! npujson ! fdsink").stdout, level)


@pytest.mark.parametrize(
    "codec, name, pixels, options",
    [
        ("libx264", "a.ts", "yuvj420p", ""),
        ("libx264", "a.mkv", "yuvj420p", ""),
        ("libx264", "a.mp4", "yuvj420p", "-movflags write_colr"),
        ("libx264", "a.mp4", "yuvj420p", BT709),
        ("libx264", "a.mp4", "yuv420p", BT709),
        ("libx264", "a.mp4", "yuv420p", ""),
        ("libx265", "a.mov", "yuvj420p", BT709),
        ("libx265", "a.ts", "yuvj420p", ""),
        (
            "libx265",
            "a.mp4",
            "yuvj420p",
            "-pix_fmt yuv420p10le -vf scale=out_range=pc -color_range pc",
        ),
    ],
)
def test_the_streams_range_holds_in_every_container(npu, program, codec, name, pixels, options):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    source = f"-v error -f rawvideo -pix_fmt {pixels} -s 64x64 -i f.yuv"
    program("ffmpeg", *f"{source} -c:v {codec} -crf 1 {options} {name}".split())
    level = GREY if pixels == "yuvj420p" else STRETCHED
    assert_grey(npu("run", "-q", "m.yaml", "-i", name).stdout, level)
