fuse: none
model:
  path: detector.onnx
  engine: emulator
  options: {latency-ms: 1}
  inputs: [{name: images, dtype: int8, axes: NHWC, scale: 0.003921569, zero-point: -128, tile: [8, 13, 3]}]
  outputs: [{name: output0, dtype: bfloat16, layout: pixel-padded}]
preprocess: {resize: crop, scaling: area, pad: 0, range: [0, 1], rounding: to-zero}
