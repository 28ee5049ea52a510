"""The manifest's JSON Schema against the parser, which names its keys, words and ranges when it
refuses one."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from test_import import tiled_pack

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((ROOT / "manifest/manifest.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)
UNKNOWN = "qqqqqqqq"

TENSOR = {"name": "x", "dtype": "int8", "shape": [1, 2, 2, 2, 2, 2, 2, 2], "scale": 1}
PICTURE = {"name": "x", "dtype": "float32", "shape": [1, 3, 8, 8]}
HEAD = {"name": "y", "dtype": "float32", "shape": [1, 7, 84]}
CANVAS = {"canvas-width": 64, "canvas-height": 64}
SHORT = {
    "model": {"inputs": [{**PICTURE, "shape": [1, 3, 64, 64]}], "outputs": [HEAD]},
    "preprocess": {},
    "decode": {"type": "yolov8"},
}
TENSORS = {"model": {"inputs": [{**TENSOR}], "outputs": [{**TENSOR}]}, "preprocess": "none"}
SEGMENTS = {"input-segments": [{"name": "x"}], "output-segments": [{"name": "x"}]}
LONG = {
    "stages": [
        {"kernel": "infer", "inputs": [{**TENSOR}], "outputs": [{**TENSOR}], **SEGMENTS},
        {"kernel": "dequant"},
        {"kernel": "preproc", "outputs": [PICTURE]},
        {"kernel": "boxdecode", "type": "yolov8", "inputs": [HEAD], **CANVAS},
    ]
}
SECTIONS = {
    "stages": [{"kernel": "infer", "inputs": SHORT["model"]["inputs"], "outputs": [HEAD]}],
    "preprocess": {},
    "decode": {"type": "yolov8"},
}
HOLDS = [{"corners": {}}, "classes"]
DESCRIBED = {**SHORT, "decode": {"type": "described", "heads": [{"output": "y", "holds": HOLDS}]}}
WAVE = {"name": "x", "dtype": "float32", "shape": [1, 8]}
SOUND = {
    "model": {
        "inputs": [WAVE, {**WAVE, "name": "h"}],
        "outputs": [{**WAVE, "name": "y"}],
        "state": [{"output": "y", "input": "h"}],
    },
    "audio": {"rate": 8000},
}
WINDOW = {"stages": [{"kernel": "window", "rate": 8000, "outputs": [WAVE]}]}

# Each mapping of the schema: a valid manifest that has one, and the way to it.
PLACES = {
    "": (SHORT, []),
    "model": (SHORT, ["model"]),
    "model-input": (TENSORS, ["model", "inputs", 0]),
    "tensor": (TENSORS, ["model", "outputs", 0]),
    "short-preprocess": (SHORT, ["preprocess"]),
    "preprocess": (SECTIONS, ["preprocess"]),
    "region": ({**SHORT, "preprocess": {"region": {}}}, ["preprocess", "region"]),
    "audio": (SOUND, ["audio"]),
    "state": (SOUND, ["model", "state", 0]),
    "window-stage": (WINDOW, ["stages", 0]),
    "decode": (SHORT, ["decode"]),
    "head": (DESCRIBED, ["decode", "heads", 0]),
    "head-part-keys": (DESCRIBED, ["decode", "heads", 0, "holds", 0, "corners"]),
    "infer-stage": (LONG, ["stages", 0]),
    "conversion-stage": (LONG, ["stages", 1]),
    "preproc-stage": (LONG, ["stages", 2]),
    "boxdecode-stage": (LONG, ["stages", 3]),
    "input": (LONG, ["stages", 0, "inputs", 0]),
    "output": (LONG, ["stages", 0, "outputs", 0]),
    "input-segment": (LONG, ["stages", 0, "input-segments", 0]),
    "output-segment": (LONG, ["stages", 0, "output-segments", 0]),
}


@pytest.fixture(autouse=True)
def model(build_dir):
    shutil.copy(build_dir / "tests/fixtures/detector.onnx", ".")


def change(place, **keys):
    """The place's manifest with these keys set; a value of ... removes one."""
    manifest = mapping = json.loads(json.dumps(PLACES[place][0]))
    for step in PLACES[place][1]:
        mapping = mapping[step]
    for key, value in keys.items():
        mapping[key] = value
        if value is ...:
            del mapping[key]
    return manifest


def run(manifest, command="check"):
    done = subprocess.run(
        ["gst-npu", command, "/dev/stdin"],
        input=json.dumps(manifest),
        capture_output=True,
        text=True,
    )
    assert done.returncode in (0, 1), done.stderr
    return done


def offered(manifest):
    """The words that the parser offers in place of a wrong one."""
    match = re.search(r"hint: choose from (.*)", run(manifest).stderr)
    return set(match[1].split(", ")) if match else set()


def resolve(schema):
    while "$ref" in schema:
        steps, schema = schema["$ref"].split("/")[1:], SCHEMA
        for step in steps:
            schema = schema[step]
    return schema


def innermost(schema):
    """The schema of a key's single value, or of an item of its list."""
    schema = resolve(schema)
    inner = schema.get("anyOf", [schema.get("items")])[0]
    return innermost(inner) if inner else schema


def keys_of(place):
    own = (SCHEMA["definitions"][place] if place else SCHEMA)["properties"]
    common = SCHEMA["definitions"]["stage"]["properties"]
    return {key: common[key] if schema is True else schema for key, schema in own.items()}


def each_key():
    """Every key once, in the first place that has it."""
    seen = set()
    for place in PLACES:
        for key, schema in keys_of(place).items():
            if id(resolve(schema)) not in seen:
                seen.add(id(resolve(schema)))
                yield place, key, resolve(schema)


def test_it_is_a_schema_and_every_mapping_of_it_is_tried():
    Draft7Validator.check_schema(SCHEMA)
    mappings = {n for n, s in SCHEMA["definitions"].items() if "additionalProperties" in s}
    assert mappings - set(PLACES) == {"conversion"}


@pytest.mark.parametrize("place", PLACES)
def test_both_know_the_same_keys(place):
    VALIDATOR.validate(change(place))
    assert run(change(place)).returncode == 0
    assert offered(change(place, **{UNKNOWN: 1})) == set(keys_of(place))
    assert not VALIDATOR.is_valid(change(place, **{UNKNOWN: 1}))


def test_both_know_the_same_words():
    # These name what the manifest or the machine holds.
    open_ended = {"keep", "labels", "output-order", "from", "inputs", "input", "output"}
    for place, key, schema in each_key():
        if key not in open_ended or place == "head-part-keys":
            words = offered(change(place, **{key: UNKNOWN}))
            if key == "required-meta":
                words |= {word.removeprefix("preproc_") for word in words}
            assert words == set(innermost(schema).get("enum", [])), key
    labels = resolve(keys_of("decode")["labels"])["examples"]
    assert offered(change("decode", labels=UNKNOWN)) == set(labels)


def test_both_know_the_same_ranges():
    checked = 0
    for place, key, schema in each_key():
        number = innermost(schema)
        if number.get("type") not in ("number", "integer"):
            continue
        count = {"range": 2, "variances": 2, "shape": 1, "anchors": 1}.get(key)
        count = 2 if place == "region" and key != "scale" else count
        count = 8 if (place, key) == ("model-input", "strides") else count
        manifest = change(place, **{key: [-1e39] * count if count else -1e39})
        said = re.search(r"must be (a whole number )?from (\S+) to (\S+)", run(manifest).stderr)
        assert said, key
        largest = float("3.4028235e+38")
        assert (bool(said[1]), float(said[2]), float(said[3])) == (
            number["type"] == "integer",
            number.get("minimum", -largest),
            number.get("maximum", largest),
        ), key
        checked += 1
    assert checked >= 30


@pytest.mark.parametrize("place", ["", "short-preprocess", "decode"])
def test_the_defaults_change_nothing(place):
    schemas = {key: resolve(schema) for key, schema in keys_of(place).items()}
    defaults = {key: schema["default"] for key, schema in schemas.items() if "default" in schema}
    assert defaults
    assert run(change(place, **defaults), "expand").stdout == run(change(place), "expand").stdout


def test_the_projects_manifests_are_valid(npu):
    samples = list(ROOT.glob("tests/manifest/samples/*.yaml"))
    files = [*samples, *ROOT.glob("examples/**/*.yaml"), *ROOT.glob("tests/fuzz/seeds/long/*")]
    texts = [path.read_text() for path in files]
    texts += [npu("expand", path).stdout for path in samples]
    texts += [
        run(manifest, "expand").stdout for manifest in (SHORT, TENSORS, LONG, SECTIONS, DESCRIBED)
    ]
    texts += [npu("import", tiled_pack().write()).stdout, npu("init", "detector.onnx").stdout]
    Path("m.yaml").write_text(texts[-1])
    texts.append(npu("expand", "m.yaml").stdout)
    for text in texts:
        VALIDATOR.validate(load_yaml(text))


class Loader(yaml.SafeLoader):
    """Editors read YAML 1.2, in which 1e-05 is a number."""


Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"-?\d+(\.\d*)?e[-+]?\d+$"), list("-0123456789")
)


def load_yaml(text):
    return yaml.load(text, Loader)


WRONG = [
    ("", {"version": 2}),
    ("", {"model": ...}),
    ("", {"stages": LONG["stages"]}),
    ("", {"model": ..., "stages": []}),
    ("", {"model": ..., "stages": LONG["stages"], "preprocess": "none"}),
    ("", {"preprocess": "letterbox"}),
    ("", {"decode": None}),
    ("", {"name": ["a"]}),
    ("model", {"url": "file.onnx"}),
    ("model", {"path": "detector.onnx", "sha256": "abc"}),
    ("model", {"path": "detector.onnx", "url": "file.onnx", "sha256": "0" * 64}),
    ("model", {"options": [1]}),
    ("model", {"options": {"a": {"b": 1}}}),
    ("model", {"options": {"a": None}}),
    ("model", {"inputs": [PICTURE] * 33}),
    ("tensor", {"shape": [1] * 9}),
    ("tensor", {"shape": [1, 0]}),
    ("tensor", {"shape": 4}),
    ("tensor", {"axes": "XY"}),
    ("tensor", {"tile": None}),
    ("tensor", {"scale": None}),
    ("preprocess", {"multiple": 8}),
    ("preprocess", {"mean": [1, 2]}),
    ("preprocess", {"range": 255}),
    ("preprocess", {"pad": "grey"}),
    ("decode", {"type": ...}),
    ("decode", {"threshold": None}),
    ("decode", {"max-detections": 2.5}),
    ("decode", {"agnostic": "perhaps"}),
    ("decode", {"labels": []}),
    ("decode", {"labels": {"cat": 0}}),
    ("decode", {"keep": []}),
    ("decode", {"keep": None}),
    ("decode", {"thresholds": 0.5}),
    ("decode", {"thresholds": {"0": 2}}),
    ("infer-stage", {"kernel": ...}),
    ("infer-stage", {"id": "a.b"}),
    ("infer-stage", {"color": "rgb"}),
    ("infer-stage", {"required-meta": None}),
    ("boxdecode-stage", {"type": ...}),
    ("input-segment", {"offset": 4}),
    ("output-segment", {"name": ...}),
]


@pytest.mark.parametrize(("place", "keys"), WRONG, ids=lambda value: str(value)[:40])
def test_wrong_manifests_fail_both(place, keys):
    assert not VALIDATOR.is_valid(change(place, **keys))
    assert run(change(place, **keys)).returncode == 1
