"""The emulator's options apply to the device and its contract, not to the float model behind it."""

from pathlib import Path

import pytest

# The inner tensor has no shape in the file, so planning runs the model. Its 4 x 4 pixels each take
# a block of 16 bytes.
FRAME = 256
MANIFEST = """
model:
  path: {model}
  engine: emulator
  options: {{{options}}}
  inputs: [{{name: images, dtype: int8, axes: NHWC, scale: 0.004, zero-point: -128}}]
  outputs: [{{name: scores, dtype: int8, axes: NHWC, scale: 0.01, layout: blocked}}]
"""
LINE = (
    "videotestsrc num-buffers=3 ! npuprocesscvu manifest=m.yaml ! npuprocessmla"
    " ! filesink location=out"
)


@pytest.fixture
def model(onnxruntime, build_dir):
    return build_dir / "tests/fixtures/detector.onnx"


def write(model, options):
    Path("m.yaml").write_text(MANIFEST.format(model=model, options=options))


def test_a_dump_is_replayed_beside_the_model(launch, model):
    Path("dump").write_bytes(b"a" * FRAME + b"b" * FRAME)
    write(model, "replay: dump")
    launch(LINE)
    assert Path("out").read_bytes() == b"a" * FRAME + b"b" * FRAME + b"a" * FRAME


def test_no_backend_gives_zeros(launch, model):
    write(model, "backend: none")
    launch(LINE)
    assert Path("out").read_bytes() == bytes(3 * FRAME)


@pytest.mark.parametrize("option", ["stall-after: 0", "fail-after: 0", "vanish-after: 0"])
def test_planning_meets_no_fault(npu, model, option):
    write(model, option)
    assert f"{FRAME} bytes" in npu("check", "m.yaml").stdout


def test_the_memory_needed_is_the_contracts(npu, model):
    needed = model.stat().st_size + 64 * 64 * 3 + FRAME
    write(model, f"queue-depth: 1, memory-size: {needed}")
    npu("check", "m.yaml")
    write(model, f"queue-depth: 1, memory-size: {needed - 1}")
    assert f"needs {needed}" in npu("check", "m.yaml", status=1).stderr


def test_an_unknown_option_has_its_place(npu, model):
    write(model, "latency: 1")
    assert npu("check", "m.yaml", status=1).stderr.startswith("m.yaml:5:")
