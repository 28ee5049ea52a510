"""gst-npu run --show, on a virtual screen."""

import subprocess
import time

import numpy as np
from PIL import ImageGrab


def test_the_picture_and_its_boxes_are_shown(cells, display):
    camera = "testbin://video,is-live=true,pattern=blue"
    with subprocess.Popen(["gst-npu", "run", cells, "-i", camera, "--show"]) as child:
        deadline = time.monotonic() + 60
        blue = 0
        while blue < 0.5 and child.poll() is None and time.monotonic() < deadline:
            time.sleep(0.1)
            window = np.asarray(ImageGrab.grab((0, 0, 320, 240), xdisplay=display), int)
            blue = (np.abs(window - (0, 0, 255)).max(axis=2) < 20).mean()
        child.terminate()
    assert 0.5 <= blue < 0.97
    assert child.returncode == 0
