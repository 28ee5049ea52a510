#!/bin/sh
# Runs pytest with these arguments, or tells meson to skip.
if ! python3 -c 'import numpy, onnx, PIL, pytest, xdist' 2>/dev/null; then
  echo "SKIP: the command's tests need Python with pytest, pytest-xdist, numpy, onnx and pillow"
  exit 77
fi
exec python3 -B -m pytest "$@"
