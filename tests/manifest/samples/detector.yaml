# The short form of a contract with no model behind it.
version: 1
name: detector
model:
  engine: emulator
  options: {latency-ms: 1, backend: none}
  inputs:
    - {name: images, dtype: int8, shape: [1, 64, 64, 3], scale: 0.003921569, zero-point: -128,
       tile: [64, 13, 3]}
  outputs:
    - {name: head, dtype: int8, shape: [1, 9, 16], scale: 0.5}
decode:
  type: yolov8
  labels: ["a \"b\" \\", "*/ ??! %n", "猫", "no", "1"]
  keep: [猫, 0]
  thresholds: {"no": 0.75}
  agnostic: true
