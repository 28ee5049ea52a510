"""What the model is shown, against the libraries that models are trained with."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

FILTERS = {
    "antialiased-bilinear": Image.Resampling.BILINEAR,
    "antialiased-bicubic": Image.Resampling.BICUBIC,
}


def write_manifest(size, **keys):
    output = {"name": "picture", "dtype": "float32", "shape": [1, size[1], size[0], 3]}
    stage = {"id": "only", "kernel": "preproc", "range": [0, 255], "outputs": [output], **keys}
    Path("m.yaml").write_text(json.dumps({"stages": [stage]}))


def preprocess(launch, picture, size, **keys):
    write_manifest(size, **keys)
    Path("in.raw").write_bytes(picture.convert("RGBX").tobytes())
    launch(
        f"filesrc location=in.raw ! rawvideoparse format=rgbx width={picture.width} "
        f"height={picture.height} ! npuprocesscvu manifest=m.yaml ! filesink location=out.raw"
    )
    return np.fromfile("out.raw", np.float32).reshape(size[1], size[0], 3)


def noise(width, height):
    """It stays clear of black and white, since Pillow also clips between its two passes."""
    return Image.fromarray(np.random.default_rng(1).integers(48, 208, (height, width, 3), np.uint8))


def assert_same(ours, theirs):
    difference = np.abs(ours - np.asarray(theirs))
    assert difference.max() <= 1
    assert difference.mean() < 0.3


@pytest.mark.parametrize("scaling", FILTERS)
@pytest.mark.parametrize("size", [(640, 427), (97, 75), (31, 45), (1500, 20)])
def test_the_filters_are_pillows(launch, scaling, size):
    picture = noise(*size)
    ours = preprocess(launch, picture, (64, 56), resize="stretch", scaling=scaling)
    assert_same(ours, picture.resize((64, 56), FILTERS[scaling]))


@pytest.mark.parametrize(
    "size, resize, fraction, canvas, scaled, corner",
    [
        # timm and torchvision truncate 383.7, and round 79.5 up and 58.5 down.
        ((640, 427), "crop", 0.875, (224, 224), (383, 256), (80, 16)),
        ((480, 640), "crop", 0.875, (224, 224), (256, 341), (16, 58)),
        ((640, 427), "crop", 0.95, (224, 224), (352, 235), (64, 6)),
        ((640, 427), "crop", 1, (224, 224), (335, 224), (56, 0)),
        ((500, 375), "crop", 224 / 232, (224, 224), (309, 232), (42, 4)),
        ((640, 427), "crop", 0.875, (112, 224), (384, 256), (136, 16)),
        ((640, 427), "stretch", 0.875, (224, 224), (256, 256), (16, 16)),
    ],
)
def test_a_crop_fraction_is_timms(launch, size, resize, fraction, canvas, scaled, corner):
    picture = noise(*size)
    keys = {"resize": resize, "crop-fraction": fraction, "scaling": "antialiased-bicubic"}
    box = (*corner, corner[0] + canvas[0], corner[1] + canvas[1])
    theirs = picture.resize(scaled, Image.Resampling.BICUBIC).crop(box)
    assert_same(preprocess(launch, picture, canvas, **keys), theirs)


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"crop-fraction": 0.875}, 'use "resize: crop"'),
        ({"resize": "crop", "crop-fraction": 87.5}, "0.125 to 1"),
        ({"resize": "crop", "crop-fraction": 0}, "0.125 to 1"),
    ],
)
def test_a_crop_fraction_that_cannot_apply_is_refused(npu, keys, message):
    write_manifest((8, 8), **keys)
    assert message in npu("check", "m.yaml", status=1).stderr
