"""gst-npu pack: one file that works wherever a manifest does, and is refused once damaged."""

import hashlib
import io
import json
import os
import shutil
import tarfile
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import onnx
import pytest
import scene
from onnx import helper

MODEL = "files-1/cells.onnx"


@pytest.fixture
def source(cells):
    """A folder with two manifests of one model; one has a file of labels, outside the folder."""
    folder = Path("source")
    folder.mkdir()
    shutil.move("cells.onnx", folder)
    shutil.move(cells, folder)
    Path("names é.txt").write_text("rot\ngrün\nblau\n")
    (folder / "de utsch.yaml").write_text(
        "model: {path: cells.onnx, options: {core-mode: global}}\npreprocess: {resize: stretch}\n"
        "decode: {type: yolov8, labels: ../names é.txt}\n"
    )
    scene.picture().save("a.png")
    return folder


@pytest.fixture
def pack(npu, source):
    npu("pack", source / "cells.yaml", "-o", "one.bin")
    return Path("one.bin")


def read_members(path):
    with tarfile.open(path, "r:") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def write_members(members, path="changed.bin"):
    """A member is its bytes, or the target of a link."""
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def sign(members):
    files = {name: content for name, content in members.items() if name != "pack.sha256"}
    sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items())
    return members | {"pack.sha256": sums.encode()}


def read_models(path):
    return json.loads(read_members(path)["pack.json"])["models"]


def test_it_is_a_tar_archive_with_an_index_and_checksums(pack, source):
    members = read_members(pack)
    assert list(members) == ["pack.json", "pack.sha256", "cells.yaml", MODEL]
    assert members == sign(members)
    assert members[MODEL] == (source / "cells.onnx").read_bytes()
    assert json.loads(members["pack.json"])["version"] == 1
    (model,) = read_models(pack)
    manifest, weights = model.pop("sections")
    facts = {"name": "cells", "type": "cnn", "architecture": "yolov8", "engine": "onnxruntime"}
    assert model == facts | {"core_mode": "single", "devices": ["cpu"]}
    assert (manifest["type"], manifest["devices"]) == ("manifest", [])
    assert (weights["type"], weights["devices"]) == ("model", ["cpu"])
    assert weights["size"] == len(members[MODEL])
    assert [list(tensor.values()) for tensor in weights["tensors"]] == [
        ["images", "input", "float32", 3 * 64 * 64 * 4, [1, 3, 64, 64]],
        ["output0", "output", "float32", 7 * 16 * 4, [1, 7, 16]],
    ]


def test_it_works_wherever_a_manifest_does(npu, launch, pack, source):
    plan = npu("check", source / "cells.yaml").stdout
    shutil.rmtree(source)
    pack = pack.rename("looks#like.yaml")
    assert len(npu("check", pack).stdout.splitlines()) == len(plan.splitlines())
    scene.assert_finds(*scene.parse_lines(npu("run", pack, "-i", "a.png").stdout))
    for command in ("expand", "codegen", "pipeline"):
        assert "npuboxdecode" in npu(command, f"{pack}#cells").stdout
    for chain in (
        "npuinfer manifest={}",
        "npuprocesscvu manifest={} ! npuprocessmla ! npuboxdecode",
    ):
        launch(
            f"filesrc location=a.png ! pngdec ! {chain.format(pack)} ! npujson"
            " ! filesink location=o"
        )
        scene.assert_finds(*scene.read_lines("o"))


@pytest.mark.parametrize("name", ["m.onnx", "m.tflite", "m.xml"])
def test_a_pack_named_as_a_model_is_still_a_pack(npu, pack, name):
    done = npu("run", pack.rename(name), "-i", "a.png")
    scene.assert_finds(*scene.parse_lines(done.stdout))
    assert "guessed" not in done.stderr


def test_several_models_share_a_file(npu, source):
    npu("pack", *sorted(source.glob("*.yaml")), "-o", "two", "--set", "cells.devices=cpu, npu")
    assert list(read_members("two"))[2:] == [
        "cells.yaml", MODEL, "de_utsch.yaml", "files-2/names é.txt",
    ]  # fmt: skip
    shutil.rmtree(source)
    Path("names é.txt").unlink()
    assert '"label": "rot"' in npu("run", "two#de utsch", "-i", "a.png").stdout
    assert '"label": "red"' in npu("run", "two#cells", "-i", "a.png").stdout
    assert "name one, as in two#MODEL" in npu("check", "two", status=1).stderr
    assert 'holds "cells", "de utsch"' in npu("check", "two#third", status=1).stderr
    listing = npu("pack", "--list", "two", env=os.environ | {"LC_ALL": "C"}).stdout
    assert "model cells: type cnn, architecture yolov8" in listing
    assert "core mode single, devices cpu, npu" in listing
    assert "core mode global, devices cpu\n" in listing
    assert "labels section files-2/names é.txt: 15 bytes" in listing


def test_the_same_input_gives_the_same_bytes(npu, program, pack, source):
    moved = source.rename("elsewhere")
    os.utime(moved / "cells.onnx", (1, 1))
    (moved / "cells.onnx").chmod(0o400)
    npu("pack", "cells.yaml", "-o", "../again", cwd=moved, env=os.environ | {"TZ": "Asia/Tokyo"})
    assert Path("again").read_bytes() == pack.read_bytes()

    npu("pack", "--unpack", pack, "-o", "out")
    program("sha256sum", "-c", "pack.sha256", cwd="out")
    npu("pack", "out/cells.yaml", "-o", "again")
    assert Path("again").read_bytes() == pack.read_bytes()
    assert "not an empty folder" in npu("pack", "--unpack", pack, "-o", "out", status=1).stderr


def test_a_model_named_by_url_is_packed(npu, source, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    checksum = hashlib.sha256((source / "cells.onnx").read_bytes()).hexdigest()
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        named = f"url: http://127.0.0.1:{server.server_port}/source/cells.onnx"
        text = scene.MANIFEST.replace("path: cells.onnx", f"{named}\n  sha256: {checksum}")
        Path("url.yaml").write_text(text + scene.DECODE)
        npu("pack", "url.yaml", "-o", "url.bin")
    shutil.rmtree(".cache")
    scene.assert_finds(*scene.parse_lines(npu("run", "url.bin", "-i", "a.png").stdout))


def test_a_pack_for_a_device_that_is_absent_here(npu, source):
    manifest = source / "board.yaml"
    model = "model: {path: cells.onnx, device: acme, options: {fallback: warn, core-mode: multi}}\n"
    manifest.write_text(model + "decode: {type: yolov8}\n")
    assert 'no device "acme"' in npu("pack", manifest, "-o", "p", status=1).stderr
    npu("pack", manifest, "-o", "p", "--any-device")
    (entry,) = read_models("p")
    facts = entry["engine"], entry["devices"], entry["core_mode"]
    assert facts == ("onnxruntime", ["acme"], "multi")
    assert b"fallback: warn" in read_members("p")["board.yaml"]
    assert 'no device "acme"' in npu("run", "p", "-i", "a.png", status=1).stderr
    manifest.write_text(model + "decode: {type: ssd}\n")
    assert "ssd" in npu("pack", manifest, "-o", "p", "--any-device", status=1).stderr


def move_weights_out(path, location):
    model = onnx.load(path)
    (weights,) = [tensor for tensor in model.graph.initializer if tensor.name == "colours"]
    (path.parent / location).parent.mkdir(exist_ok=True)
    (path.parent / location).write_bytes(weights.raw_data)
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=location)
    path.write_bytes(model.SerializeToString())


def test_external_weights(npu, source):
    move_weights_out(source / "cells.onnx", "weights/colours.data")
    npu("pack", source / "cells.yaml", "-o", "p")
    shutil.rmtree(source)
    section = read_models("p")[0]["sections"][2]
    assert (section["type"], section["file"]) == ("weights", "files-1/weights/colours.data")
    scene.assert_finds(*scene.parse_lines(npu("run", "p", "-i", "a.png").stdout))


def test_weights_outside_the_models_folder_are_not_taken(npu, source):
    move_weights_out(source / "cells.onnx", "../secret")
    done = npu("pack", source / "cells.onnx", "-o", "p", status=1)
    assert "stay in the model's folder" in done.stderr
    assert not Path("p").exists()


def write_decoder(names, shape, feed="input_ids"):
    ids = helper.make_tensor_value_info(feed, onnx.TensorProto.INT64, ["batch", "new"])
    *pasts, total = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT16, shape)
        for name in [*names, "total"]
    ]
    graph = helper.make_graph(
        [helper.make_node("Sum", names, ["total"])], "g", [ids, *pasts], [total]
    )
    onnx.save(helper.make_model(graph), "lm.onnx")


def test_a_language_model(npu, onnxruntime):
    names = [f"past_key_values.{layer}.{part}" for layer in range(3) for part in ("key", "value")]
    write_decoder(names, ["batch", 4, "past", 8])
    Path("vocab.json").write_text("[]")
    settings = ["max-seq-len=512", "lm.max-batch-size=2", "core-mode=global", "data=vocab.json"]
    npu("pack", "lm.onnx", "-o", "p", "--set=architecture=llama", *[f"--set={s}" for s in settings])
    (model,) = read_models("p")
    assert (model["type"], model["architecture"], model["core_mode"]) == ("llm", "llama", "global")
    cache = {"dtype": "float16", "layers": 3, "heads": 4, "head_size": 8}
    cache["size"] = np.empty((3, 2, 2, 4, 512, 8), np.float16).nbytes
    assert model["llm"] == {"max_batch_size": 2, "max_seq_len": 512, "kv_cache": cache}
    assert [section["type"] for section in model["sections"]] == ["model", "data"]
    assert "float16 [?,4,?,8]" in npu("pack", "--list", "p").stdout
    assert "packed with no manifest" in npu("check", "p", status=1).stderr

    Path("chat.yaml").write_text("model: {path: lm.onnx, options: {core-mode: multi}}\n")
    npu("pack", "chat.yaml", "-o", "p")
    (model,) = read_models("p")
    assert (model["name"], model["type"], model["core_mode"]) == ("chat", "llm", "multi")

    Path("chat.yaml").write_text("model: {path: lm.onnx, engine: ONNXRuntime, device: Acme}\n")
    assert 'no device "acme"' in npu("pack", "chat.yaml", "-o", "p", status=1).stderr
    npu("pack", "chat.yaml", "-o", "p", "--any-device")
    assert read_models("p")[0]["devices"] == ["acme"]
    Path("chat.yaml").write_text("model: {path: lm.onnx, options: {optimization: none}}\n")
    message = npu("pack", "chat.yaml", "-o", "p", status=1).stderr
    assert message.startswith("chat.yaml:1:34: ")
    assert "core-mode" in message


@pytest.mark.parametrize("export", ["llm", "llm-external", "llm-plain", "llm-prefill"])
def test_every_export_of_the_cache_is_a_language_model(npu, onnxruntime, build_dir, export):
    model = build_dir / f"tests/fixtures/{export}.onnx"
    Path("chat.yaml").write_text(json.dumps({"model": {"path": str(model)}}))
    npu("pack", model, "chat.yaml", "-o", "p", "--set=max-seq-len=10")
    cache = {"dtype": "float32", "layers": 2, "heads": 2, "head_size": 4, "size": 1280}
    assert [model["llm"]["kv_cache"] for model in read_models("p")] == [cache, cache]


@pytest.mark.parametrize(
    ("names", "shape"),
    [
        (["past_key_0", "past_value_0"], ["batch", "past", 4, 8]),
        (["past_0"], [2, "batch", 4, "past", 8]),
        (["past.0.key", "past.0.value"], [1, 4, 10, 8]),
    ],
)
def test_other_forms_of_cache(npu, onnxruntime, names, shape):
    write_decoder(names, shape)
    npu("pack", "lm.onnx", "-o", "p", "--set=max-seq-len=10")
    cache = {"dtype": "float16", "layers": 1, "heads": 4, "head_size": 8, "size": 1280}
    assert read_models("p")[0]["llm"]["kv_cache"] == cache
    write_decoder(names, shape, feed="readings")
    npu("pack", "lm.onnx", "-o", "p")
    assert read_models("p")[0]["type"] == "cnn"


def test_limits_that_a_cache_would_refuse(npu, onnxruntime):
    write_decoder(["past.0.key", "past.0.value"], [1, 4, "past", 8])
    for setting, words in {
        "max-batch-size=2": "fixes it at 1",
        "max-seq-len=16777217": "16777216",
    }.items():
        assert words in npu("pack", "lm.onnx", "-o", "p", "--set", setting, status=1).stderr


def list_spans(path):
    """The name of each member, and where its header, its bytes and its padding start."""
    with tarfile.open(path) as archive:
        return [(m.name, m.offset, m.offset_data, m.offset_data + m.size) for m in archive]


def test_an_altered_pack_is_refused_with_the_section_named(npu, pack):
    whole = pack.read_bytes()
    npu("check", pack)  # a good copy in the cache must not excuse it
    for name, header, start, end in list_spans(pack):
        for place in (header, header + 130, header + 257, start, (start + end) // 2, end):
            changed = bytearray(whole)
            changed[place] ^= 1
            pack.write_bytes(changed)
            for command in (["check"], ["pack", "--verify"], ["pack", "-o", "out", "--unpack"]):
                assert f'"{name}"' in npu(*command, pack, status=1).stderr, place
    for changed in (whole[:-1] + b"x", whole + b"more"):
        pack.write_bytes(changed)
        assert "does not list" in npu("pack", "--list", pack, status=1).stderr
    assert not Path("out").exists()


def test_a_truncated_pack_is_refused_with_the_section_named(npu, launch, pack):
    whole = pack.read_bytes()
    cuts = [(MODEL, len(whole) - 1), (MODEL, len(whole) - 1024)]
    for name, header, start, end in list_spans(pack):
        cuts += [(name, size) for size in (max(header, 20), start - 1, start, end - 1)]
    for name, size in cuts:
        pack.write_bytes(whole[:size])
        message = npu("check", pack, status=1).stderr
        assert f'section "{name}"' in message
        assert "truncated" in message
    done = launch(f"videotestsrc ! npuinfer manifest={pack} ! fakesink || exit 7", status=7)
    assert MODEL in done.stderr


def test_a_damaged_cache_is_repaired(npu, pack):
    npu("check", pack)
    (cached,) = Path(".cache").rglob("cells.onnx")
    cached.write_bytes(bytes(cached.stat().st_size))
    scene.assert_finds(*scene.parse_lines(npu("run", pack, "-i", "a.png").stdout))


@pytest.mark.parametrize(
    "file", ["../escaped", "a/../../escaped", "{tmp}/escaped", "pack.json", ""]
)
def test_no_file_leaves_the_folder(npu, pack, tmp_path, file):
    file = file.format(tmp=tmp_path)
    members = read_members(pack)
    members["pack.json"] = members["pack.json"].replace(MODEL.encode(), file.encode())
    if "escaped" in file:
        members[file] = members.pop(MODEL)
    done = npu("pack", "--unpack", write_members(sign(members)), "-o", "out", status=1)
    assert "models[0].sections[1]" in done.stderr
    assert not list(tmp_path.rglob("escaped"))


def test_packs_that_break_the_format(npu, pack):
    members = read_members(pack)
    index = json.loads(members["pack.json"])

    def refusal(changed):
        return npu("pack", "--verify", write_members(changed), status=1).stderr

    def with_index(**changes):
        return refusal(sign(members | {"pack.json": json.dumps(index | changes).encode()}))

    assert "intact" in npu("pack", "--verify", write_members(members)).stdout
    assert "is not a plain file" in refusal(members | {MODEL: "a.png"})
    assert "does not list" in refusal(members | {"extra": b"x"})
    assert f'"{MODEL}" has been altered' in refusal(members | {MODEL: members[MODEL] + b"x"})
    assert '"pack.json" is missing' in refusal({"other_mpk.json": b"{}"})
    assert "reads packs of version 1" in with_index(version=2)
    assert "the limit is 64" in with_index(models=index["models"] * 65)
    assert "a second model" in with_index(models=index["models"] * 2)
    assert "is empty" in with_index(models=[])
    assert "4 MiB" in with_index(name="x" * 5000000)
    for text in (b"", b"null", b"[" * 100000):
        assert "pack.json" in refusal(sign(members | {"pack.json": text}))
    assert "is not a pack" in npu("pack", "--list", "a.png", status=1).stderr


def test_mistakes_leave_the_old_file(npu, pack, source):
    manifest, whole = source / "cells.yaml", pack.read_bytes()

    def refusal(*arguments, status=1):
        return npu("pack", *arguments, status=status).stderr

    assert "-o FILE" in refusal(manifest, status=2)
    assert "one of" in refusal("--list", "--verify", pack, status=2)
    assert 'named "cells" already' in refusal(manifest, manifest, "-o", pack)
    assert "absent.yaml" in refusal(manifest, "absent.yaml", "-o", pack)
    assert "being packed" in refusal(manifest, "-o", source / "cells.onnx")
    assert "being packed" in refusal(f"{pack}#cells", "-o", pack)
    assert (
        "also the manifest"
        in npu("run", f"{pack}#cells", "-i", "a.png", "--json", pack, status=1).stderr
    )
    assert "No space left" in refusal(manifest, "-o", "/dev/full")
    for setting, words in {
        "device=npu": 'did you mean "devices"',
        "max-seq-len=9": "only a language model",
        "core-mode=multi": "takes this from there",
        "other.devices=npu": "no model has that name",
        "data=absent": "cannot be read",
    }.items():
        assert words in refusal(manifest, "-o", pack, "--set", setting)
    assert pack.read_bytes() == whole
