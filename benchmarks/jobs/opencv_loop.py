"""The usual OpenCV loop over a folder of photos, up to the model's input."""

import sys
from pathlib import Path

import cv2

cv2.setNumThreads(0)
for path in sorted(Path(sys.argv[1]).iterdir()):
    photo = cv2.imread(str(path))
    assert photo is not None
    cv2.cvtColor(cv2.resize(photo, (640, 480)), cv2.COLOR_BGR2RGB)
