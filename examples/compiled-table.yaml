# Host stages only, so that it builds and runs with no model and no engine: a picture is averaged
# down to one pixel, quantised, and decoded as the scores of three classes.
version: 1
name: colours
stages:
  - id: preprocess
    kernel: preproc
    resize: stretch
    scaling: area
    outputs:
      - {name: mean, shape: [1, 1, 1, 3], axes: NHWC}
  - id: quantise
    kernel: quant
    outputs:
      - {name: scores, dtype: uint8, shape: [1, 3], scale: 0.003921569}
  - id: decode
    kernel: boxdecode
    type: classification
    scores: probabilities
    labels: [red, green, blue]
