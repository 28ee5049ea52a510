#!/bin/sh
# Runs pytest with these arguments, or tells meson to skip.
if ! python3 -c 'import cv2, numpy, onnx, onnxruntime, PIL, pytest, xdist' 2>/dev/null; then
  echo "SKIP: the command's tests need the Python packages that ./dev test installs"
  exit 77
fi
exec python3 -B -m pytest "$@"
