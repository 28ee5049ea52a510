version: 1
name: plain
model:
  path: detector.onnx
  inputs:
    - {name: images, shape: [1, 3, 64, 64]}
preprocess:
  color: bgr # a comment
  align: top-left
  mean: &quarter [0.25, "0.25", 0.25]
  std: *quarter
decode:
  <<: {Max_Detections: 7}
  type: yolov8
  labels: {0: cat, 1: dog, 2: bird}
  keep: [cat]
  thresholds: {dog: 0.5}
