"""What gst-npu run reads."""

import functools
import http.server
import os
import shutil
import struct
import threading
import zlib
from pathlib import Path

import pytest
from PIL import Image, ImageOps
from scene import assert_finds, mark_turned, parse_lines, picture, write_clip


@pytest.fixture
def detect(npu, cells):
    return lambda *arguments: parse_lines(npu("run", cells, *arguments).stdout)


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_line_and_summary(npu, cells):
    picture().save("a.png")
    done = npu("run", cells, "-i", "a.png", "--json", "-")
    assert parse_lines(done.stdout) == [
        {
            "source": "a.png",
            "frame": 0,
            "time": 0,
            "width": 320,
            "height": 240,
            "detections": [{"label": "red", "class": 0, "score": 1, "box": [80, 120, 80, 60]}],
        }
    ]
    assert "1 frame in" in done.stderr
    for word in ("fps", "npuprocesscvu", "npuprocessmla", "npuboxdecode"):
        assert word in done.stderr
    assert npu("run", cells, "-i", "a.png", "--quiet").stderr == ""


def test_image_formats(detect):
    size = (333, 251)
    image = picture(size=size)
    Path("in").mkdir()
    for sampling in ("4:2:0", "4:2:2", "4:4:4"):
        image.save(f"in/{sampling}.jpg", subsampling=sampling)
    image.save("in/progressive.JPEG", progressive=True)
    image.convert("CMYK").save("in/cmyk.jpg")
    image.convert("RGBA").save("in/alpha.png")
    image.convert("P").save("in/palette.png")
    image.save("in/misnamed.jpg", format="PNG")
    for extension in ("png", "bmp", "tiff", "ppm", "webp"):
        image.save(f"in/plain.{extension}")

    lines = detect("-i", "in")
    assert [line["source"] for line in lines] == sorted(map(str, Path("in").iterdir()))
    for line in lines:
        assert_finds(line, size=size)


def test_grey_and_tiny_images(detect):
    picture().convert("L").save("grey.jpg")
    picture().convert("LA").save("grey.png")
    Image.new("RGB", (1, 1), "blue").save("dot.png")
    grey, grey_alpha, dot = detect("-i", "grey.jpg", "-i", "grey.png", "-i", "dot.png")
    assert grey["detections"] == grey_alpha["detections"] == []
    assert [found["label"] for found in dot["detections"]] == ["blue"] * 16


def assert_upright(line, upright):
    left, top, _, _ = upright.getchannel("R").point(lambda red: red > 128).getbbox()
    column, row = round(4 * left / upright.width), round(4 * top / upright.height)
    assert_finds(line, column, row, size=upright.size)


@pytest.mark.parametrize("extension", ["jpg", "tif", "png", "webp"])
def test_exif_orientations(detect, extension):
    Path("in").mkdir()
    uprights = []
    for orientation in range(1, 9):
        image = picture(1, 0)
        image.getexif()[0x0112] = orientation
        image.getexif().endian = "<>"[orientation % 2]
        image.save(f"in/{orientation}.{extension}", exif=image.getexif())
        uprights.append(ImageOps.exif_transpose(image))

    for line, upright in zip(detect("-i", "in"), uprights, strict=True):
        assert_upright(line, upright)


@pytest.mark.parametrize(("name", "sound"), [("a.mp4", False), ("a.mp4", True), ("a.mkv", True)])
def test_video(detect, launch, name, sound):
    write_clip(launch, name, sound=sound)
    lines = detect("-i", name)
    assert [line["frame"] for line in lines] == list(range(8))
    for i, line in enumerate(lines):
        assert line["time"] == pytest.approx(i / 10, abs=0.03)
        assert_finds(line, i % 4, i // 4)
    assert detect("-i", name) == lines


def test_turned_videos(detect, launch):
    write_clip(launch, "phone.mp4")
    for degrees in (0, 90, 180, 270):
        mark_turned(shutil.copy("phone.mp4", f"{degrees}.mp4"), degrees)
    lines = detect(*[f"--input={degrees}.mp4" for degrees in (0, 90, 180, 270)])
    assert len(lines) == 4 * 8
    for line in lines:
        filmed = picture(line["frame"] % 4, line["frame"] // 4)
        assert_upright(line, filmed.rotate(-int(Path(line["source"]).stem), expand=True))


def test_several_inputs_and_a_frame_limit(detect, launch):
    write_clip(launch, "a.mp4", frames=3)
    picture(size=(64, 48)).save("b.png")
    lines = detect("-i", "a.mp4", "-i", "b.png", "-i", Path("a.mp4").resolve().as_uri(), "-n", 6)
    assert [(Path(line["source"]).name, line["frame"]) for line in lines] == [
        ("a.mp4", 0),
        ("b.png", 0),
        *[("a.mp4", i) for i in (0, 1, 1, 2)],
    ]


def test_many_sizes_keep_their_own_results(detect):
    Path("in").mkdir()
    scenes = [(i % 4, i // 4 % 4, "green", (64 + 4 * i, 200 - 4 * (i % 7))) for i in range(60)]
    for i, scene in enumerate(scenes):
        picture(*scene).save(f"in/{i:02}.png")
    for line, scene in zip(detect("-i", "in/"), scenes, strict=True):
        assert_finds(line, *scene)


def test_addresses(npu, cells, detect, launch, server):
    write_clip(launch, "a.mkv", frames=2)
    picture().save("b.jpg")
    lines = detect("-i", f"http://me:secret@{server}/a.mkv", "-i", f"http://{server}/b.jpg?x=1")
    lines.sort(key=lambda line: line["source"])
    sources = [f"http://{server}/{name}" for name in ("a.mkv", "a.mkv", "b.jpg?x=1")]
    assert [line["source"] for line in lines] == sources
    assert_finds(lines[2])
    for name in ("absent.mp4", "absent.png"):
        message = npu("run", cells, "-i", f"http://me:secret@{server}/{name}", status=1).stderr
        assert "secret" not in message
        assert f"cannot read http://{server}/{name}" in message


def test_live_source(detect):
    lines = detect("-i", "testbin://video,is-live=true,pattern=blue", "--frames", 3)
    assert [len(line["detections"]) for line in lines] == [16] * 3


def test_awkward_names(detect, launch):
    write_clip(launch, "a.mp4", frames=1)
    names = ["-a b!\"'%20#?\\é\n.mp4", "http:x.mp4", os.fsdecode(b"\xff.mp4")]
    for name in names:
        Path(name).hardlink_to("a.mp4")
    lines = detect(*[f"--input={name}" for name in names])
    assert [line["source"] for line in lines] == [*names[:2], "\ufffd.mp4"]


def test_threshold(detect):
    picture(colour=(102, 0, 0)).save("dim.png")
    assert detect("-i", "dim.png")[0]["detections"] == []
    (found,) = detect("-i", "dim.png", "--threshold", 0.3)[0]["detections"]
    assert found["score"] == pytest.approx(0.4, abs=0.005)


def test_bad_images_are_reported_and_the_rest_go_on(npu, cells):
    folder = Path("in")
    folder.mkdir()
    noise = Image.effect_noise((320, 240), 50).convert("RGB")
    for name in ("cut.jpg", "cut.png", "cut.bmp"):
        noise.save(folder / name)
        os.truncate(folder / name, (folder / name).stat().st_size // 2)
    (folder / "empty.png").touch()
    (folder / "text.jpg").write_text("not a picture\n" * 50)
    (folder / "link.png").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.png")
    picture().save(folder / "huge.png")
    data = bytearray((folder / "huge.png").read_bytes())
    struct.pack_into(">II", data, 16, 60000, 60000)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    (folder / "huge.png").write_bytes(data)
    Image.new("RGB", (40000, 3)).save(folder / "wide.png")
    bad = sorted(folder.iterdir())

    (folder / "notes.txt").write_text("not listed")
    (folder / "._a.png").write_text("not listed")
    for name in ("a.png", "z.png"):
        picture().save(folder / name)
    done = npu("run", cells, "-i", folder, "-q", status=1)
    assert [line["source"] for line in parse_lines(done.stdout)] == ["in/a.png", "in/z.png"]
    for path, message in zip(bad, done.stderr.splitlines(), strict=True):
        assert f"cannot read {path}: " in message
    assert "60000x60000" in done.stderr


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.mp4", "No such file"),
        ("folder", "holds no images"),
        ("empty.mp4", "not a video"),
        ("text.mp4", "no video"),
        ("sound.wav", "no video"),
        ("cut.mp4", "cut short"),
        ("nonsense://x", "nonsense"),
        ("/dev/null", "cannot read"),
    ],
)
def test_unreadable_input(npu, cells, launch, name, cause):
    Path("folder").mkdir()
    Path("empty.mp4").touch()
    Path("text.mp4").write_text("not a video\n" * 50)
    if name == "sound.wav":
        launch("audiotestsrc num-buffers=9 ! wavenc ! filesink location=sound.wav")
    if name == "cut.mp4":
        write_clip(launch, name)
        os.truncate(name, 1000)
    before = set(Path().iterdir())

    done = npu("run", cells, "-i", name, "--json", "out.jsonl", "-o", "out.mp4", status=1)
    (message,) = [line for line in done.stderr.splitlines() if not line.startswith("hint: ")]
    assert name in message
    assert cause in message
    assert set(Path().iterdir()) - {Path(".cache")} == before - {Path(".cache")}


@pytest.mark.parametrize("contents", [None, b"", b"not a model" * 99])
def test_unreadable_model(npu, cells, contents):
    picture().save("a.png")
    Path("cells.onnx").unlink()
    if contents is not None:
        Path("cells.onnx").write_bytes(contents)
    done = npu("run", cells, "-i", "a.png", status=1)
    assert "cells.yaml:4:" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["-i", "a.png", "--frames", "0"],
        ["-i", "a.png", "--threshold", "1.5"],
        ["-i", "a.png", "--threshold", "0,5"],
        ["-i", "a.png", "--iou", "nan"],
        ["-i", "a.png", "--interval", "0"],
        ["-i", "a.png", "--batch-size", "100000"],
        ["-i", "a.png", "--policy", "drop"],
        ["-i", "a.png", "-o", "out.xyz"],
        ["-i", "a.png", "-o", "rtsp://127.0.0.1:9/live"],
        ["-i", "a.png", "--preset", "quick"],
        ["-i", "a.png", "-i", "a.png", "-o", "out.png"],
    ],
)
def test_wrong_usage(npu, arguments):
    picture().save("a.png")
    assert "gst-npu run --help" in npu("run", "any.yaml", *arguments, status=2).stderr


@pytest.mark.parametrize("path", ["{NPU_CAMERA_KEY}/a.mp4", "a.mp4?password=my S3CRET"])
def test_a_servers_refusal_does_not_repeat_a_secret(npu, cells, server, monkeypatch, path):
    monkeypatch.setenv("NPU_CAMERA_KEY", "S3CRET")
    message = npu("run", cells, "-i", f"http://{server}/{path}", status=1).stderr
    assert ("404" in message, "S3CRET" in message) == (True, False)
