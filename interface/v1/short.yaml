version: 1
name: cells
model:
  path: detector.onnx
  engine: emulator
  options: {latency-ms: 0}
  inputs:
    - {name: images, dtype: int8, axes: NHWC, scale: 0.003921569, zero-point: -128, tile: [64, 13, 3]}
preprocess:
  color: rgb
  resize: letterbox
  align: center
  pad: 114
  range: [0, 1]
  mean: [0, 0, 0]
  std: [1, 1, 1]
decode:
  type: yolov8
  labels: labels.txt
  threshold: 0.5
  iou: 0.45
  max-detections: 100
