# Every feature of a row, with stages out of order and text that tries to escape.
version: 1
name: "*/ \"graph\" ??/ %s \\"
stages:
  - id: join
    kernel: cast
    element-name: "joiner <1>"
    required-meta: [original_width, preproc_affine_m00]
    input-segments:
      - {name: tail, from: right.shared, offset: 32, size: 24}
    inputs:
      - left.picture
      - {name: renamed, from: right.second, segment: tail, optional: true}
      - {name: sizes, dtype: int64, shape: [2], value: [-9007199254740993, 640]}
      - {name: half, dtype: float16, shape: [3], value: 0.5}
    outputs:
      - {name: "π ≈ 3 & \t\\n", cm-name: cm0, engine-name: out0, dtype: bfloat16}
      - {strides: [32, 4]}
      - {dtype: int32}
      - {}
  - id: left
    kernel: preproc
    color: bgr
    resize: crop
    crop-fraction: 0.875
    region: {square: true, scale: 2.6, shift: [0, -0.5], upright: [0, 2]}
    scaling: antialiased-bicubic
    pad: 0
    range: [-1, 7.038531e-26]
    mean: [1.0e-45, -0.0, 1.17549435e-38]
    std: 0.333333343
    outputs:
      - {name: picture, shape: [2, 3, 6, 5]}
  - id: right
    kernel: detessdequant
    element: npuprocesscvu
    inputs:
      - {name: first, dtype: int8, shape: [1, 2, 1, 2], axes: NCHW, layout: nc1hwc2, block: 8,
         align: 32, scale: [0.5, 0.1], zero-point: [1, -1]}
      - {name: second, dtype: uint8, shape: [2, 3], layout: pixel-padded, scale: 2}
    output-segments:
      - {name: shared, size: 64, device: evxx}
    outputs:
      - {segment: shared}
      - {segment: shared, offset: 32}
