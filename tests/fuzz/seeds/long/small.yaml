preprocess: {resize: stretch}
stages:
  - kernel: quanttess
    inputs: [{name: x, shape: [1, 4, 4, 3], axes: NHWC}]
    outputs: [{scale: 0.004, layout: padded, tile: [2, 2, 3]}]
  - {kernel: infer, outputs: [{name: y, dtype: int8, shape: [1, 4], scale: 0.1, size: 4}]}
  - {kernel: dequant}
decode: {type: classification, labels: [a, b, c, d]}
