# A description of quantised and tiled heads.
version: 1
name: described
stages:
  - kernel: boxdecode
    type: described
    canvas-width: 64
    canvas-height: 64
    inputs:
      - {name: boxes8, dtype: int8, shape: [1, 8, 8, 20], scale: 0.1, tile: [4, 4, 20]}
      - {name: boxes16, dtype: int8, shape: [1, 4, 4, 20], scale: 0.1}
      - {name: scores8, dtype: float32, shape: [1, 8, 8, 6]}
      - {name: scores16, dtype: float32, shape: [1, 4, 4, 6]}
      - {name: features, dtype: float32, shape: [1, 7]}
    ignore: [features]
    anchors: [8, 8, 12, 16, 24, 24, 32, 48]
    heads:
      - output: [boxes8, boxes16]
        holds:
          - center: {variance: 0.1, units: anchors, order: yx}
          - size: {variance: 0.2, activation: exp, units: anchors}
          - keypoints: {scale: 2, shift: -0.5, units: cells, visibility: logit}
      - output: [scores8, scores16]
        holds:
          - classes: {activation: softmax, background: first}
