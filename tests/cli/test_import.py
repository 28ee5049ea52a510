"""gst-npu import: the printed manifest's host stages give the bytes that the pack's own would."""

import gzip
import io
import json
import re
import tarfile
from pathlib import Path

import mpk
import numpy as np
import pytest
from PIL import Image

SAMPLES = [
    "efficientsam3",
    "ssd_mobilenet_v1_w16a16",
    "ssd_mobilenet_v3_w8a8",
    "yolo_v8s",
    "yolo_v9c_seg",
    "yolov8n_bf16",
    "yolov8n_int8",
]


def test_the_oracle_gives_the_published_example():
    params = mpk.tiles("int8", [2, 2, 2], "compact") | {"input_shapes": [[3, 3, 2]]}
    rows = [[1, 2, 3, 4, 7, 8, 9, 10], [5, 6, 11, 12], [13, 14, 15, 16], [17, 18]]
    tiles = mpk.tessellate(params, np.arange(1, 19, dtype=np.uint8))
    assert tiles.tobytes() == b"".join(bytes(row).ljust(16, b"\0") for row in rows)


@pytest.fixture
def convert(launch):
    def run(element, data):
        data.tofile("in.bin")
        launch(f"filesrc location=in.bin ! {element} manifest=m.yaml ! filesink location=out.bin")
        return np.fromfile("out.bin", np.uint8)

    return run


@pytest.fixture
def compare(npu, convert):
    """Imports a pack's JSON, and runs random bytes through both sides, and through the oracle."""

    def run(path):
        pack = json.loads(Path(path).read_text())
        Path("m.yaml").write_text(npu("import", path).stdout)
        (device,) = [stage for stage in pack["plugins"] if stage["processor"] == "MLA"]
        random = np.random.default_rng(4)
        count = sum(node["size"] for node in pack["input_nodes"]) // 4
        inputs = random.uniform(-1.2, 1.2, count).astype("<f4").view(np.uint8)
        dump = random.integers(0, 256, sum(n["size"] for n in device["output_nodes"]), np.uint8)
        if "bfloat16" in json.dumps(pack):
            dump &= 0xBF  # no NaN, whose bits are not defined
        fed, heads = mpk.run(pack, inputs, dump)
        assert np.array_equal(convert("npuquanttess", inputs), fed)
        assert np.array_equal(convert("npudetessdequant", dump), heads)

    return run


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(compare, data, name):
    compare(data / "mpk" / f"{name}_mpk.json")


def test_a_sample_with_a_compiled_cpu_stage_is_refused(npu, data):
    done = npu("import", data / "mpk" / "nemotron_joiner_argmax_mpk.json", status=1)
    assert 'stage "APU_1" (A65) is not supported' in done.stderr
    assert done.stdout == ""


def tiled_pack(dtype="int8", form="blocked", rounding="TONEAREST"):
    """Two inputs are packed in the other order, and so are the two heads."""
    pack = mpk.Pack()
    gain = {"int8": 1, "int16": 250, "int32": 9000}.get(dtype)
    first, second = pack.input("image", [1, 9, 7, 3]), pack.input("depth", [1, 2, 5, 6, 17])

    def enter(node, multiplier):
        if not gain:
            return pack.cast(node, dtype)
        return pack.quantize(node, [[multiplier * gain, -9 * gain]], dtype, rounding)

    first = pack.tessellate(enter(first, 127.31), [4, 3, 3])
    second = pack.tessellate(enter(second, 90.7), [2, 2, 4, 10], form)
    frames = [([1, 5, 6, 33], dtype, [2, 4, 20], form), ([1, 3, 3, 4], dtype, [3, 4], form)]
    sizes = [mpk.tiled_size(*frame) for frame in frames]
    (whole,) = pack.device([pack.pack(second, first)], [sum(sizes)])
    heads = []
    for part, frame in zip(pack.unpack(whole, sizes), frames, strict=True):
        head = pack.detessellate(part, *frame)
        heads.append(
            pack.dequantize(head, [[3.3, 11 * gain]]) if gain else pack.cast(head, "float32")
        )
    pack.outputs(*reversed(heads))
    return pack


@pytest.mark.parametrize("form", ["compact", "padded", "blocked"])
@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "bfloat16"])
def test_tiles(compare, dtype, form):
    compare(tiled_pack(dtype, form).write())


@pytest.mark.parametrize("rounding", mpk.ROUNDINGS)
def test_rounding(compare, rounding):
    compare(tiled_pack(rounding=rounding).write())


def test_stages_may_be_listed_in_any_order(compare):
    pack = tiled_pack()
    pack.json["plugins"].reverse()
    compare(pack.write())


def dense_pack(*tensors):
    pack = mpk.Pack()
    fed = pack.quantize(pack.input("x", [1, 4, 4, 3]), [[100.0, 3]])
    return pack, pack.dense_device([fed], *tensors)


@pytest.mark.parametrize("listed", [True, False])
def test_slices_and_reshapes(compare, listed):
    pack, (a, b, c, d) = dense_pack(
        ([1, 4, 6, 16], "int8"), ([1, 3, 5, 8], "int16"), ([1, 7, 8], "bfloat16"), ([1, 4], "int32")
    )
    padded = pack.slice(a, [0, 0, 0, 0], [1, 4, 6, 12])
    rows = pack.reshape(pack.dequantize(padded, [[7.7, -3]]), [1, 24, 3, 4])
    inner = pack.dequantize(pack.slice(b, [0, 1, 2, 3], [1, 3, 4, 8]), [[900.1, 1000]])
    heads = [
        pack.reshape(inner, [4, 5]),
        pack.slice(rows, [0, 5, 1, 0], [1, 20, 3, 3]),
        pack.cast(pack.slice(pack.reshape(c, [1, 14, 4]), [0, 0, 0], [1, 14, 3]), "float32"),
        pack.slice(d, [0, 0], [1, 1]),
    ]
    if listed:
        pack.outputs(*heads)
    compare(pack.write())


def test_heads_that_share_pixels_and_an_output_that_nothing_reads(compare):
    pack, (_, both) = dense_pack(([1, 48], "int8"), ([1, 3, 3, 32], "int8"))
    boxes = pack.dequantize(pack.slice(both, [0, 0, 0, 0], [1, 3, 3, 4]), [[2.5, 1]])
    scores = pack.dequantize(pack.slice(both, [0, 0, 0, 4], [1, 3, 3, 24]), [[255.0, -128]])
    pack.outputs(pack.pack(scores, boxes))
    compare(pack.write())


def test_inputs_that_are_sliced_reshaped_and_batched(compare):
    pack = mpk.Pack()
    picture, row = pack.input("picture", [2, 6, 6, 4]), pack.input("row", [1, 60])
    window = pack.quantize(pack.slice(picture, [0, 1, 0, 0], [2, 5, 6, 3]), [[99.0, 0]])
    folded = pack.reshape(pack.cast(row, "bfloat16"), [1, 4, 5, 3])
    fed = [pack.tessellate(folded, [2, 2, 3]), pack.tessellate(window, [3, 4, 3])]
    frame = ([2, 3, 3, 32], "int8", [2, 2, 32])
    (tiles,) = pack.device(fed, [mpk.tiled_size(*frame)])
    head = pack.slice(pack.detessellate(tiles, *frame), [0, 0, 0, 0], [2, 3, 3, 21])
    pack.reshape(pack.dequantize(head, [[4.1, 2]]), [2, 9, 21])
    compare(pack.write())


def test_a_scale_for_each_channel(compare):
    pack = mpk.Pack()
    fed = pack.quantize(pack.input("x", [1, 4, 4, 3]), [[64.0, 1], [128.0, -2], [32.0, 0]])
    (head,) = pack.dense_device([fed], ([1, 2, 2, 16], "int8"))
    head = pack.dequantize(head, [[1.7 + i, i - 8] for i in range(16)])
    pack.slice(head, [0, 0, 0, 2], [1, 2, 2, 9])
    compare(pack.write())


def test_the_multiplier_is_kept(npu, convert):
    multiplier = np.float32(255.12458585747225)
    ties = ((np.arange(240) + 0.5) / multiplier).astype("<f4")
    pack = mpk.Pack()
    pack.device([pack.quantize(pack.input("x", [1, 240]), [[float(multiplier), -128]])], [16])
    Path("m.yaml").write_text(npu("import", pack.write()).stdout)
    multiplied = np.rint(ties * multiplier) - 128
    assert np.any(multiplied != np.rint(ties / (np.float32(1) / multiplier)) - 128)
    assert np.array_equal(convert("npuquanttess", ties).view(np.int8), multiplied)


def test_names_stay_text(npu, compare):
    pack = tiled_pack()
    odd = 'a: "b" #\nstages: [\u2028\U0001f600\\ud83d\\ude00'
    pack.json["name"] = pack.json["model_sdk_version"] = odd
    text = json.dumps(pack.json, separators=(",", ":")).replace('"image"', json.dumps(odd))
    Path("odd.json").write_text(text)
    compare("odd.json")
    assert "\U0001f600\\ud83d" in npu("check", "m.yaml").stdout


def write_archive(members, path="pack.tar.gz"):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def test_an_archive_gives_the_same_manifest_and_writes_nothing(npu, tmp_path):
    path = Path(tiled_pack().write())
    members = {"../outside.elf": b"x", "m/._small_mpk.json": b"\0", "m/é.so": bytes(99999)}
    archive = write_archive(members | {"m/small_mpk.json": path.read_bytes()}, "any-name")
    (tmp_path / "here").mkdir()
    assert npu("import", tmp_path / archive, cwd="here").stdout == npu("import", path).stdout
    assert {item.name for item in tmp_path.rglob("*")} == {archive, path.name, "here"}


def test_bad_archives(npu):
    text = Path(tiled_pack().write()).read_bytes()
    noise = np.random.default_rng(1).bytes(200000)

    def refusal(path):
        return npu("import", path, status=1).stderr

    assert "holds no mpk.json" in refusal(write_archive({"a.json": text}))
    assert "a_mpk.json and mpk.json" in refusal(
        write_archive({"a_mpk.json": text, "mpk.json": text})
    )
    assert "pack.tar.gz:mpk.json:1:" in refusal(write_archive({"mpk.json": b"{]"}))
    assert "4 MiB" in refusal(write_archive({"mpk.json": b" " * 5000000}))
    assert "10000 members" in refusal(write_archive({str(i): b"" for i in range(10001)}))
    whole = Path(write_archive({"mpk.json": text, "a.elf": noise})).read_bytes()
    Path("cut.tar.gz").write_bytes(whole[:100000])
    assert "cut.tar.gz: the file is cut short" in refusal("cut.tar.gz")
    huge = tarfile.TarInfo("a.elf")
    huge.size = 5 << 30
    Path("huge.tar.gz").write_bytes(gzip.compress(huge.tobuf() + noise))
    assert "more than 4 GiB" in refusal("huge.tar.gz")
    assert "absent: cannot be read" in refusal("absent")
    assert "Is a directory" in refusal(".")


@pytest.mark.parametrize(
    "text",
    ["", "[]", "null", "{}", '{"plugins": 3}', '{"plugins": [', "[" * 100000, "\0\1\2"],
    ids=len,
)
def test_what_is_not_a_pack_is_refused(npu, text):
    Path("bad.json").write_text(text)
    message = npu("import", "bad.json", status=1).stderr
    assert "bad.json:" in message
    assert "YAML" not in message


# The stages of tiled_pack(): 0 quantise, 1 tessellate, 4 pack, 5 MLA, 6 unpack, 7 detessellate,
# 8 dequantise.
@pytest.mark.parametrize(
    ("stage", "key", "value", "words"),
    [
        (0, "kernel", "fft_transform", '"quantization_transform_1" (fft_transform) is not supp'),
        (8, "processor", "A65", '"dequantization_transform_9" (A65) is not supported'),
        (8, "processor", "MLA", "a second stage on the accelerator"),
        (0, "num_bits", 4, "keeps 4 bits in int8"),
        (0, "rounding", "TOZERO", "round in different ways"),
        (0, "rounding", "UP", 'rounding cannot be "UP"'),
        (0, "channel_params", [[0, 0]], "channel_params[0][0] is 0"),
        (0, "channel_params", [[1, 300]], "has wrong channel_params"),
        (0, "channel_params", [[1, 0], [2, 0]], "2 channel_params for 3 channels"),
        (0, "input_shapes", [[1, 9, 7, 4]], "is given 756 bytes"),
        (0, "input_shapes", [[2**32, 2**32, 2**32]], "has a wrong tensor"),
        (0, "input_shapes", [[1, -9]], "input_shapes[0][1] is -9"),
        (1, "slice_shape", [0, 3, 3], "slice_shape[0] is 0"),
        (1, "slice_shape", [9, 7, 3], "makes 192 bytes"),
        (1, "cblock", True, "needs align_c16"),
        (1, "frame_type", "int16", "reads int16 [1,9,7,3]"),
        (7, "frame_type", "int3", "an unknown type"),
        (7, "frame_shape", [1, 5, 6, 64], "reads tiles that take"),
        (7, "input_nodes", [{"name": "lost"}], 'reads "lost", which nothing writes'),
        (7, "input_nodes", [{"name": "dequantization_transform_9_0"}], "is in a cycle"),
        (7, "input_nodes", [{"name": "image", "size": 1}], '1 bytes from "image", which has 756'),
        (7, "output_nodes", [{"name": "image", "size": 1}], 'a second node named "image"'),
        (7, "output_nodes", None, "must list at least one node"),
    ],
)
def test_a_faulty_stage_is_named(npu, stage, key, value, words):
    pack = tiled_pack()
    plugin = pack.json["plugins"][stage]
    places = [plugin, plugin["config_params"], plugin["config_params"]["params"]]
    next(place for place in places if key in place)[key] = value
    assert words in npu("import", pack.write(), status=1).stderr


def test_what_cannot_be_fused_is_refused(npu):
    pack = mpk.Pack()
    rounded = pack.cast(pack.input("x", [1, 8]), "bfloat16")
    pack.device([pack.quantize(rounded, [[2.0, 0]])], [16])
    assert "rounded already" in npu("import", pack.write(), status=1).stderr

    frame = ([1, 4, 4, 16], "int8", [2, 2, 16])
    pack, (tiles,) = dense_pack(([1, 256], "int8"))
    pack.slice(pack.detessellate(tiles, *frame), [0, 0, 1, 0], [1, 4, 4, 16])
    assert '"slice_transform_4" (slice_transform)' in npu("import", pack.write(), status=1).stderr


def test_no_missing_or_mistyped_value_crashes(npu):
    pack = tiled_pack()
    plugins = pack.json["plugins"]
    places = [pack.json, plugins[0], plugins[5], plugins[7]["output_nodes"][0]]
    places += [plugins[i]["config_params"]["params"] for i in (0, 1, 7, 8)]
    optional = {"name", "model_sdk_version", "sequence", "config_params", "output_shapes"}
    for place in places:
        unread = {"input_shapes"} if "frame_shape" in place else set()
        for key in sorted(place.keys() - optional - unread):
            good, place[key] = place[key], {"a": [None]}
            assert key in npu("import", pack.write(), status=1).stderr
            place[key] = good


def test_preprocess_and_decode_can_be_added_as_the_manual_shows(npu, launch, convert, root):
    """The dump holds one dog, reaching two cells each way from cell (5, 2) of stride 8."""
    pack = mpk.Pack()
    image = pack.quantize(pack.input("images", [1, 64, 64, 3]), [[255.0, -128]])
    frames = [([1, n, n, c], "int8", [3, 8, 48]) for c in (64, 80) for n in (8, 4, 2)]
    sizes = [mpk.tiled_size(*frame) for frame in frames]
    (whole,) = pack.device([pack.tessellate(image, [16, 48, 3])], [sum(sizes)])
    for part, frame in zip(pack.unpack(whole, sizes), frames, strict=True):
        multiplier = 8.0 if frame[0][3] == 64 else 255.0
        pack.dequantize(pack.detessellate(part, *frame), [[multiplier, -128]])
    heads = [np.full(frame[0], -128, np.int8) for frame in frames]
    heads[0][0, 2, 5, 2::16] = 127
    heads[3][0, 2, 5, 16] = 76
    dump = np.concatenate(
        [
            mpk.tessellate(
                mpk.tiles("int8", tile, "blocked") | {"input_shapes": [shape]},
                head.view(np.uint8).ravel(),
            )
            for head, (shape, _, tile) in zip(heads, frames, strict=True)
        ]
    )
    dump.tofile("device.out")
    pixels = np.random.default_rng(2).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(pixels).save("a.png")
    floats = (pixels / 255).astype("<f4").view(np.uint8).ravel()
    fed, float_heads = mpk.run(pack.json, floats, dump)

    sections, stage = re.findall(
        r"```yaml\n(.*?)```", (root / "docs/accelerators.md").read_text(), re.S
    )
    text = npu("import", pack.write()).stdout + sections
    Path("m.yaml").write_text(text)
    assert np.array_equal(convert("npuquanttess", floats), fed)
    assert np.array_equal(convert("npudetessdequant", dump), float_heads)
    launch("filesrc location=a.png ! pngdec ! npuprocesscvu manifest=m.yaml ! filesink location=in")
    assert np.array_equal(np.fromfile("in", np.uint8), fed)

    launch(
        "filesrc location=device.out ! npuboxdecode manifest=m.yaml source-width=64"
        " source-height=64 ! npujson ! filesink location=out.jsonl"
    )
    assert npu("expand", "m.yaml").stdout.count("multipliers: [255]") == 2
    Path("m.yaml").write_text(text.replace("  - id: infer\n", stage))
    pipeline = npu("pipeline", "m.yaml", "-i", "a.png").stdout
    assert "quant" not in pipeline.replace(str(Path.cwd()), "")
    for line in (
        Path("out.jsonl").read_text(),
        npu("run", "m.yaml", "-i", "a.png").stdout,
        launch(pipeline).stdout,
    ):
        (found,) = json.loads(line)["detections"]
        assert (found["label"], found["score"]) == ("dog", pytest.approx(0.8))
        assert found["box"] == pytest.approx([28, 4, 32, 32])


def test_a_classifier_is_flattened_and_cast(compare):
    pack = mpk.Pack()
    fed = pack.cast(pack.input("image", [1, 4, 4, 3]), "bfloat16")
    frame = ([1, 2, 1, 21], "bfloat16", [1, 1, 21])
    (tiles,) = pack.device([fed], [mpk.tiled_size(*frame)])
    flat = pack.transform("batch_flatten", pack.detessellate(tiles, *frame), [1, 42], "bfloat16")
    pack.cast(flat, "float32")
    pack.json["plugins"][-1]["config_params"]["kernel"] = "cast"
    compare(pack.write())
