"""Runs models on pictures, videos and cameras. The manual's page is python.md.

import gst_npu

model = gst_npu.load("detector.yaml")
for detection in model(rgb_array):
    print(detection.label, detection.box)
"""

from ._gi import Error
from .decoders import Heads, decoder
from .model import Model, load
from .network import Network, Tensor
from .result import Box, Class, Detection, Mask, Result
from .stages import Element, add_step, infer

__all__ = [
    "Box",
    "Class",
    "Detection",
    "Element",
    "Error",
    "Heads",
    "Mask",
    "Model",
    "Network",
    "Result",
    "Tensor",
    "add_step",
    "decoder",
    "infer",
    "load",
]
