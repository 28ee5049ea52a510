"""The engines rknn and hailo, on strict stand-ins for the makers' libraries. No NPU runs here."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import scene
import standins
from PIL import Image
from test_real_models import iou

# With these stated, the planner makes no trial run, so a stand-in sees only the stream's calls.
MEANING = {"scores": "probabilities", "box-units": "pixels", "box-format": "center-size"}
CELLS = {"type": "yolov8", "labels": ["red", "green", "blue"], "threshold": 0.5, **MEANING}
CLASSES = {"type": "classification", "scores": "probabilities"}
ROUTES = {
    "rknn": ("m.rknn", {}),
    "rknn-native": ("m.rknn", {"native": "true"}),
    "hailo": ("m.hef", {}),
}


@pytest.fixture(autouse=True)
def libraries(build_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("NPU_LIBRARY_PATH", str(build_dir / "tests/boards"), prepend=":")
    monkeypatch.setenv("STANDIN_MODELS", str(tmp_path))
    monkeypatch.setenv("STANDIN_LOG", str(tmp_path / "events"))


def events():
    return Path("events").read_text().splitlines()


def assert_all_released():
    words = Counter(tuple(line.split()) for line in events())
    kinds = [key[1] for key in words if key[0] == "new"]
    assert kinds and all(words["new", kind] == words["released", kind] for kind in kinds), words


def write_manifest(path, options=None, decode=CELLS, name="m.yaml", **preprocess):
    model = {"path": str(path), "options": options or {}}
    manifest = {"version": 1, "model": model, "preprocess": {"resize": "stretch", **preprocess}}
    Path(name).write_text(json.dumps({**manifest, **({"decode": decode} if decode else {})}))
    return name


def write_cells(route, **options):
    path, usual = ROUTES[route]
    return write_manifest(standins.write_detector(path, std=255), {**usual, **options})


def detect(npu, manifest, image):
    return json.loads(npu("run", manifest, "-i", image, "--json", "-").stdout)["detections"]


def play(launch, manifest, frames=12, settings="", size=(64, 64), **options):
    """Frame i has cell i red, unless there is a frames.rgba. Gives the lines and the messages."""
    if not Path("frames.rgba").exists():
        pictures = [scene.picture(i % 4, i // 4, size=size) for i in range(frames)]
        Path("frames.rgba").write_bytes(b"".join(p.convert("RGBA").tobytes() for p in pictures))
    done = launch(
        f"--no-position filesrc location=frames.rgba ! rawvideoparse format=rgba width={size[0]}"
        f" height={size[1]} ! npuinfer manifest={manifest} {settings} ! npujson"
        " ! filesink location=out.jsonl",
        **options,
    )
    return scene.read_lines("out.jsonl"), done.stderr


def count_right(lines):
    """Each frame has its own result or none, and never another frame's."""
    for i, line in enumerate(lines):
        if line.get("detections"):
            scene.assert_finds(line, i % 4, i // 4, size=(64, 64))
    return sum(bool(line.get("detections")) for line in lines)


@pytest.mark.parametrize("route", ROUTES)
def test_conformance(program, build_dir, route):
    suffix, options = Path(ROUTES[route][0]).suffix, ROUTES[route][1]
    standins.write_detector("detector" + suffix)
    words = [f"--option={key}={value}" for key, value in options.items()]
    suite = [build_dir / "tests/npu-conformance", route.split("-")[0], "--models=."]
    assert program(*suite, "--extension", suffix[1:], *words).stdout.count("\nok ") == 8
    assert_all_released()


@pytest.mark.parametrize(
    ("chip", "options", "masks"),
    [
        (3588, {}, [1, 2, 4]),
        (3588, {"core-mode": "multi", "cores": "0,2"}, [1, 4]),
        (3588, {"core-mode": "global"}, [7]),
        (3588, {"core-mode": "global", "cores": "0-1"}, [3]),
        (3576, {}, [1, 2]),
        (3576, {"core-mode": "global"}, [3]),
        (3566, {}, []),
    ],
)
def test_each_npu_core_has_a_lane(launch, monkeypatch, chip, options, masks):
    monkeypatch.setenv("STANDIN_CHIP", str(chip))
    manifest = write_manifest(standins.write_detector("m.rknn", chip, std=255), options)
    assert count_right(play(launch, manifest)[0]) == 12
    last_masks = dict(line.split()[1:] for line in events() if line.startswith("mask"))
    assert sorted(map(int, last_masks.values())) == masks


@pytest.mark.parametrize(
    ("settings", "fault", "copied"),
    [
        ("", "", True),
        ("memory=memfd", "", False),
        ("memory=memfd", "rknn_create_mem_from_fd:-1:0:99", True),
    ],
)
def test_native_tensors_are_used_in_place_where_they_can_be(
    launch, monkeypatch, settings, fault, copied
):
    monkeypatch.setenv("STANDIN_FAULT", fault)
    assert count_right(play(launch, write_cells("rknn-native"), settings=settings)[0]) == 12
    assert ("copied" in events(), "import" in events()) == (copied, not copied)


@pytest.mark.parametrize(
    ("route", "fault", "on_device"),
    [
        ("rknn", "", 0),
        ("rknn-native", "", 24),
        ("rknn-native", "rknn_create_mem_from_fd:-1:0:99", 0),
    ],
)
def test_the_cpu_leaves_a_dma_buf_before_the_npu_runs(
    launch, monkeypatch, build_dir, route, fault, on_device
):
    monkeypatch.setenv("LD_PRELOAD", str(build_dir / "tests/boards/libheap-standin.so"))
    monkeypatch.setenv("STANDIN_FAULT", fault)
    assert count_right(play(launch, write_cells(route), settings="memory=dmabuf")[0]) == 12
    assert events().count("dma-buf") == on_device


@pytest.mark.parametrize("options", [{}, {"native": True}, {"input-type": "float32"}])
def test_rows_of_an_odd_width_arrive_whole(npu, options):
    pixels = np.random.default_rng(1).integers(0, 256, (1, 27, 35, 3), np.uint8)
    Image.fromarray(pixels[0]).save("a.png")
    scores = {"y": {"values": np.array([[0.1, 0.7, 0.2]])}}
    model = standins.write_model("m.rknn", {"chip": 3588}, {"x": {"values": pixels}}, scores)
    manifest = write_manifest(model, options, CLASSES, range=[0, 255])
    line = json.loads(npu("run", manifest, "-i", "a.png", "--json", "-").stdout)
    assert line["classes"][0]["class"] == 1


def as_maps(outputs, **keys):
    """YuNet's lists [1, cells, channels] as the feature maps that they were made from."""
    for name, output in outputs.items():
        side = 320 // int(name.split("_")[1])
        maps = output["values"].reshape(1, side, side, -1).transpose(0, 3, 1, 2)
        yield name, {**output, "values": maps, **keys}


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("case", ["dog", "face", "face-maps", "face-blocks", "face-gaps"])
def test_the_simulators_outputs_decode_to_the_cpus_objects(
    npu, launch, data, onnxruntime, case, native
):
    stem, original, decode = ("yunet_n_320_rk3588_i8", "yunet_n_320_320", {"type": "yunet"})
    if case == "dog":
        stem, original, decode = ("yolox_nano_rk3588_fp16", "yolox_nano", {"type": "yolox"})
    recorded = dict(np.load(data / f"models/compiled/{stem}.sim.npz"))
    pixels = recorded.pop("input_nhwc_bgr")
    outputs = {
        name: {"values": values} if case == "dog" else standins.as_int8(values)
        for name, values in recorded.items()
    }
    padding = {"maps": {}, "blocks": {"spare_blocks": 1}, "gaps": {"spare_bytes": 48}}
    if "-" in case:
        outputs = dict(as_maps(outputs, **padding[case.split("-")[1]]))
    inputs = {"input": {"values": pixels[None], **({} if case == "dog" else {"scale": 1})}}
    model = data / f"models/compiled/{stem}.rknn"
    standins.write_model(model, {"chip": 3588}, inputs, outputs)
    picture = Image.fromarray(pixels[..., ::-1])
    picture.save("a.png")
    Path("frames.rgba").write_bytes(picture.convert("RGBA").tobytes())
    settings = {"decode": {**decode, "threshold": 0.6}, "color": "bgr", "range": [0, 255]}

    expected = detect(npu, write_manifest(data / f"models/{original}.onnx", **settings), "a.png")
    manifest = write_manifest(model, {"native": native}, **settings)
    (line,), _ = play(launch, manifest, settings="memory=memfd", size=picture.size)
    assert (16 if case == "dog" else 0) in [found["class"] for found in expected]
    assert [found["class"] for found in line["detections"]] == [f["class"] for f in expected]
    for found, wanted in zip(line["detections"], expected, strict=True):
        assert iou(found["box"], wanted["box"]) > (0.98 if case == "dog" else 0.8)
    streaming = Path("events").read_text().rpartition("new context")[2]
    assert ("import" in streaming) == native and "copied" not in streaming
    tiled = native and case in ("face-maps", "face-blocks")
    assert ("nc1hwc2" in npu("check", manifest).stdout) == tiled


@pytest.mark.parametrize("route", ["rknn", "hailo"])
@pytest.mark.parametrize(
    "levels", [{"range": [0, 1]}, {"range": [0, 255], "mean": [20, 20, 20]}, {"std": [1, 1, 2]}]
)
def test_normalising_twice_is_refused(npu, route, levels):
    manifest = write_manifest(standins.write_detector(ROUTES[route][0]), **levels)
    assert "normalisation is compiled into" in npu("check", manifest, status=1).stderr


def test_hailo_has_several_requests_in_flight(launch, monkeypatch):
    monkeypatch.setenv("STANDIN_GATHER", "4")
    assert count_right(play(launch, write_cells("hailo"))[0]) == 12


def test_hailo_models_share_the_device(npu):
    scores = {"values": np.eye(3)[2].reshape(1, 1, 1, 3), "scale": 0.01, "zero_point": 144}
    inputs = {"net/input_layer1": {"shape": (1, 8, 8, 3), "scale": 1}}
    standins.write_model("b.hef", {}, inputs, {"net/fc1": {**scores, "order": standins.NC}})
    second = write_manifest("b.hef", {}, CLASSES, "b.yaml")
    scene.picture().save("a.png")
    line = json.loads(npu("run", write_cells("hailo"), second, "-i", "a.png", "--json", "-").stdout)
    assert line["detections"][0]["classes"][0]["class"] == 2
    assert events().count("new device") == 1 and events().count("new group") == 2


BOXES = {
    0: [(0.25, 0.125, 0.5, 0.25, 0.75), (0.25, 0.15625, 0.5, 0.25, 0.5)],
    16: [(0.375, 0.5, 0.75, 1, 0.875)],
    79: [(0.5, 0.5, 0.625, 0.75, 0.125)],
}


def write_nms_model(output, path="m.hef"):
    Image.new("RGB", (256, 128)).save("a.png")
    inputs = {"yolov8s/input_layer1": {"shape": (1, 64, 64, 3), "scale": 1}}
    return standins.write_model(path, {}, inputs, {"yolov8s/yolov8_nms_postprocess": output})


@pytest.mark.parametrize("pack", [standins.nms_by_class, standins.nms_by_score])
def test_hailos_own_nms_is_read(npu, pack):
    """The picture fills the middle half of the input's rows. The chip has done the suppression."""
    decode = {"type": "hailo-nms", "labels": "coco"}
    manifest = write_manifest(write_nms_model(pack(BOXES)), decode=decode, resize="letterbox")
    assert [(d["label"], d["score"], d["box"]) for d in detect(npu, manifest, "a.png")] == [
        ("dog", 0.875, [128, 32, 128, 96]),
        ("person", 0.75, [32, 0, 32, 64]),
        ("person", 0.5, [40, 0, 24, 64]),
    ]


@pytest.mark.parametrize(
    ("pack", "count"),
    [
        *((standins.nms_by_class, count) for count in (101, -1, 0.5, np.nan)),
        (standins.nms_by_score, 101),
    ],
)
def test_a_count_that_does_not_fit_is_an_error(npu, pack, count):
    output = pack(BOXES)
    output["values"] = output["values"].copy()
    output["values"].flat[0] = count
    manifest = write_manifest(write_nms_model(output), decode={"type": "hailo-nms"})
    assert "where it has room for 100" in npu("run", manifest, "-i", "a.png", status=1).stderr


def test_hailos_nms_is_not_read_as_a_yolos_head(npu):
    manifest = write_manifest(
        write_nms_model(standins.nms_by_class(BOXES)), decode={"type": "yolov8"}
    )
    assert 'fit "type: hailo-nms"' in npu("check", manifest, status=1).stderr


def test_hailo_keeps_many_outputs_apart(npu, data, onnxruntime):
    """YuNet's twelve, as bytes; but the boxes have no single scale, and so come as floats."""
    recorded = dict(np.load(data / "models/compiled/yunet_n_320_rk3588_i8.sim.npz"))
    pixels = recorded.pop("input_nhwc_bgr")
    outputs = {}
    for name, keys in as_maps({name: standins.as_int8(v) for name, v in recorded.items()}):
        keys.update(
            values=keys["values"].transpose(0, 2, 3, 1), zero_point=keys["zero_point"] + 128
        )
        outputs[f"yunet/{name}"] = {**keys, "scale": 0} if "bbox" in name else keys
    standins.write_model("m.hef", {}, {"yunet/in": {"values": pixels[None], "scale": 1}}, outputs)
    Image.fromarray(pixels[..., ::-1]).save("a.png")
    settings = {"decode": {"type": "yunet", "threshold": 0.6}, "color": "bgr", "range": [0, 255]}
    (wanted,), (found,) = (
        detect(npu, write_manifest(model, **settings), "a.png")
        for model in (data / "models/yunet_n_320_320.onnx", "m.hef")
    )
    assert iou(found["box"], wanted["box"]) > 0.8


@pytest.mark.parametrize(
    ("route", "fault", "lost"),
    [
        ("rknn", "rknn_inputs_set:-8:3:1", 1),
        ("rknn", "rknn_run:-2:3:1", 1),
        ("rknn", "rknn_outputs_get:-9:3:1", 1),
        ("rknn-native", "rknn_set_io_mem:-5:0:1", 1),
        ("rknn-native", "rknn_mem_sync:-1:3:1", 1),
        ("hailo", "hailo_vstream_write_raw_buffer:8:3:1", 1),
        ("hailo", "hailo_vstream_read_raw_buffer:4:3:1", 4),
    ],
)
def test_a_stream_outlives_a_failed_request(launch, monkeypatch, route, fault, lost):
    monkeypatch.setenv("STANDIN_FAULT", fault)
    lines, _ = play(launch, write_cells(route), settings="on-error=skip")
    assert len(lines) == 12 and 12 - lost <= count_right(lines) < 12


@pytest.mark.parametrize(
    ("route", "fault", "settings", "message"),
    [
        ("rknn", "rknn_run:-3:5:99", "", "the NPU is not available"),
        ("rknn-native", "rknn_run:-3:5:99", "", "the NPU is not available"),
        ("rknn", "rknn_run:hang:0:99", "timeout=50", "no answer within 50 ms"),
        ("hailo", "hailo_vstream_read_raw_buffer:36:5:99", "", "the device is gone"),
        ("hailo", "hailo_vstream_read_raw_buffer:hang:0:99", "", "did not answer in time"),
    ],
)
def test_a_lost_or_hung_device_ends_the_stream(
    launch, monkeypatch, route, fault, settings, message
):
    monkeypatch.setenv("STANDIN_FAULT", fault)
    manifest = write_cells(route, **({"timeout-ms": 200} if "buffer:hang" in fault else {}))
    lines, errors = play(launch, manifest, settings=settings, status=1)
    assert message in errors and count_right(lines) == len(lines) <= 7


RKNN_ERRORS = {-1: "newer than the board's", -4: "memory is full", -10: "update the board's kernel"}
HAILO_ERRORS = {64: "driver is missing", 73: "another process", 76: "not of the library's release"}


@pytest.mark.parametrize(
    ("route", "call", "statuses", "messages"),
    [
        ("rknn", "rknn_init", range(-13, 0), RKNN_ERRORS),
        ("rknn", "rknn_query", [-7], {}),
        ("rknn", "rknn_dup_context", [-4], {}),
        ("rknn-native", "rknn_create_mem", [-4], {}),
        ("hailo", "hailo_scan_devices", [76], HAILO_ERRORS),
        ("hailo", "hailo_hef_get_all_vstream_infos", [26], {}),
        ("hailo", "hailo_create_vdevice", [64, 73, 74, 85, 999], HAILO_ERRORS),
        ("hailo", "hailo_configure_vdevice", [93], {93: "another chip"}),
        ("hailo", "hailo_create_output_vstreams", [3], {}),
    ],
)
def test_an_error_while_loading_is_explained(npu, monkeypatch, route, call, statuses, messages):
    manifest = write_cells(route)
    for status in statuses:
        monkeypatch.setenv("STANDIN_FAULT", f"{call}:{status}:0:99")
        errors = npu("bench", manifest, status=1).stderr
        assert call in errors and f"status {status})" in errors
        assert messages.get(status, "") in errors
    if Path("events").exists():
        assert_all_released()


@pytest.mark.parametrize(
    ("route", "setting", "options", "message"),
    [
        ("rknn", "NPU_LIBRARY_PATH=", {}, "copy it to /usr/lib from"),
        ("rknn", "STANDIN_CHIP=0", {}, "the device is missing"),
        ("rknn", "STANDIN_CHIP=3566", {}, "compiled for another chip"),
        ("rknn", "STANDIN_CHIP=3588", {"cores": "4-7"}, "not a list of NPU cores"),
        ("rknn", "STANDIN_CHIP=3588", {"cores": "1-2", "core-mode": "global"}, "only cores 0-1"),
        ("hailo", "NPU_LIBRARY_PATH=", {}, "apt install hailo-all"),
        ("hailo", "STANDIN_DEVICES=0", {}, "the device is missing"),
        ("hailo", "STANDIN_VERSION=419", {}, "too old: HailoRT 4.19"),
        ("hailo", "STANDIN_VERSION=502", {}, "Hailo-10 is not supported"),
    ],
)
def test_what_is_missing_is_named(npu, monkeypatch, route, setting, options, message):
    manifest = write_cells(route, **options)
    monkeypatch.setenv(*setting.split("="))
    assert message in npu("bench", manifest, status=1).stderr


@pytest.mark.parametrize(
    ("order", "message"), [(standins.NV12, "takes RGB"), (standins.NMS_WITH_MASKS, "with masks")]
)
def test_hailo_refuses_a_format_that_it_cannot_read(npu, order, message):
    tensor = {"shape": (1, 8, 8, 3), "scale": 1}
    standins.write_model("m.hef", {}, {"a": tensor}, {"b": {**tensor, "order": order}})
    assert message in npu("check", write_manifest("m.hef"), status=1).stderr


@pytest.mark.parametrize("path", ["m.rknn", "m.hef"])
def test_every_command_takes_a_compiled_file(npu, path):
    """Ultralytics writes the labels and the task beside the model."""
    Path("export").mkdir()
    model = standins.write_detector(f"export/{path}", std=255)
    stated = "stride: 32\ntask: detect\nimgsz: [64, 64]\nnames: {0: red, 1: green, 2: blue}\n"
    Path("export/metadata.yaml").write_text(stated)
    scene.picture(size=(64, 64)).save("a.png")
    Path("m.yaml").write_text(npu("init", model).stdout)
    assert "engine" in npu("check", "m.yaml").stdout
    npu("pack", "m.yaml", "-o", "m.npk")
    for source in (model, "m.yaml", "m.npk"):
        scene.assert_finds(json.loads(npu("run", source, "-i", "a.png").stdout), size=(64, 64))

    (found,) = detect(npu, model, "a.png")
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": found["box"]}
    labels = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [box]}
    Path("coco.json").write_text(json.dumps({**labels, "categories": [{"id": 1, "name": "red"}]}))
    assert "1.000" in npu("eval", model, "--coco", "coco.json", "--images", ".").stdout


@pytest.mark.parametrize("pack", [standins.nms_by_class, standins.nms_by_score])
def test_a_hef_with_nms_needs_no_manifest(npu, pack):
    model = write_nms_model(pack(BOXES))
    assert "type: hailo-nms" in npu("init", model).stdout
    assert [found["class"] for found in detect(npu, model, "a.png")] == [16, 0, 0]
