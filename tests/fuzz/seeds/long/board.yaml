version: 1
name: board
stages:
  - id: pack
    kernel: quanttess
    multipliers: [255]
    rounding: to-zero
    inputs:
      - {name: images, dtype: float32, shape: [1, 32, 32, 3], axes: NHWC}
    outputs:
      - {scale: 0.003921569, zero-point: -128, tile: [32, 13, 3], segment: ifm}
  - id: mla
    kernel: infer
    path: board.elf
    outputs:
      - {name: ofm, dtype: int8, shape: [1, 1536]}
  - id: unpack
    kernel: detessdequant
    inputs:
      - {name: boxes, from: mla.ofm, dtype: int8, shape: [1, 4, 4, 64], layout: blocked,
         tile: [2, 4, 64], scale: 0.25, zero-point: -7}
      - {name: scores, from: mla.ofm, offset: 1024, dtype: bf16, shape: [1, 4, 4, 3],
         layout: blocked, tile: [4, 4, 3]}
    output-order: [scores, boxes]
