#!/usr/bin/python3
"""Names the faces in a picture, from a folder that holds one portrait of each person.

Usage: gallery.py FACES.yaml EMBED.yaml FOLDER PICTURE OUTPUT.ppm
"""

import sys
from pathlib import Path

import gst_npu
import numpy as np

LEAST_SIMILARITY = 0.36  # The embedding model's maker states this.
faces, embed, folder, picture, output = sys.argv[1:]
model = gst_npu.load(faces, embed)
gallery = {path.stem: next(model.stream(path))[0].embedding for path in Path(folder).iterdir()}
known = np.array(list(gallery.values()))

result = next(model.stream(picture, pictures=True))
for face in result:
    own = np.asarray(face.embedding)
    similarity = known @ own / np.linalg.norm(known, axis=1) / np.linalg.norm(own)
    found = similarity.max() >= LEAST_SIMILARITY
    face.label = list(gallery)[similarity.argmax()] if found else "unknown"
print(result)
Path(output).write_bytes(b"P6 %d %d 255\n" % (result.width, result.height) + bytes(result.draw()))
