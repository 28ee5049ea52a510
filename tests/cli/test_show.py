"""gst-npu run --show, on a virtual screen."""

import subprocess
import time

import numpy as np
from PIL import ImageGrab
from servers import wait_until
from watch import camera, inputs, watch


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


def test_several_cameras_share_the_window(cells, display):
    """The screen is as large as a part of the first tile, which has black at its side."""
    with watch(cells, *inputs(camera("blue"), camera("red")), "--show", "--threshold=1") as run:

        def shows_first_tile():
            screen = np.asarray(ImageGrab.grab(xdisplay=display), int)
            blue = np.abs(screen - (0, 0, 255)).max(axis=2) < 20
            return blue.mean() > 0.3 and not blue[:, :20].any()

        wait_until(lambda: shows_first_tile() or run.child.poll() is not None)
        assert shows_first_tile()
        run.finish()
