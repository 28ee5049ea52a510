model:
  inputs:
    - {name: picture, dtype: uint8, shape: [1, 8, 8, 3]}
    - {name: sizes, dtype: int64, shape: [2], value: [8, 8]}
  outputs:
    - {name: boxes, dtype: float32, shape: [1, 2, 4]}
    - {name: scores, dtype: int8, shape: [1, 2, 3], scale: [1, 2, 3], quant-axis: 2}
decode:
  type: ssd
  priors: [[0.5, 0.5, 1, 1], [0.2, 0.2, 0.1, 0.1]]
  variances: [0.1, 0.2]
  iou: 0.5
  multi-label: yes
