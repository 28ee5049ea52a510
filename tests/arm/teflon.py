#!/usr/bin/env python3
"""Usage: teflon.py RUNNER GST_NPU IDENTITY. The real Teflon takes a MobileNet's operators.

Mesa's shim stands in for the driver and computes nothing. So this shows that the delegate loads,
shares the graph with LiteRT, compiles its part, runs and shuts down; not that its sums are right.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

DATA = Path(__file__).resolve().parents[3] / "shared/data"

if not DATA.is_dir():
    print("SKIP: needs ../shared/data, which is absent")
    sys.exit(77)

runner, gst_npu, identity = sys.argv[1:]
with tempfile.NamedTemporaryFile("w", suffix=".yaml") as manifest:
    model = DATA / "models/tflite/mobilenet_v1_0.5_160_quant.tflite"
    values = {
        "model": {"path": str(model), "options": {"delegate": "teflon"}},
        "decode": {"type": "classification", "scores": "probabilities"},
    }
    json.dump(values, manifest)
    manifest.flush()
    command = [runner, gst_npu, "run", "-q", manifest.name, "-i", DATA / "images/photos/dog.jpg"]

    absent = subprocess.run(command, capture_output=True, text=True)
    assert absent.returncode == 1 and "libteflon.so finds no device" in absent.stderr, absent

    preload = {"QEMU_SET_ENV": f"LD_PRELOAD={identity}:libetnaviv_noop_drm_shim.so"}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | preload)
    assert done.returncode == 0 and "classes" in json.loads(done.stdout), done
    assert 'device "teflon" leaves 2 of 31 operators to the CPU' in done.stderr, done
