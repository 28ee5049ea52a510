version: 1
name: cells
stages:
  - id: preprocess
    kernel: preproc
    element: npuprocesscvu
    color: rgb
    resize: letterbox
    scaling: bilinear
    align: center
    pad: 114
    range: [0, 1]
    std: [1, 1, 1]
    output-segments:
      - {name: images, size: 12288, device: cpu}
    outputs:
      - {name: images, segment: images, offset: 0,
         dtype: int8, shape: [1, 64, 64, 3], axes: NHWC, layout: compact, tile: [64, 13, 3],
         scale: 0.003921569, zero-point: -128}
    output-order: [images]

  - id: infer
    kernel: infer
    element: npuprocessmla
    path: detector.onnx
    engine: emulator
    options: {latency-ms: "0"}
    input-segments:
      - {name: images, size: 12288, device: cpu, from: preprocess.images, offset: 0}
    inputs:
      - {name: images, from: preprocess.images, segment: images, offset: 0, sink-pad: 0}
    output-segments:
      - {name: output0, size: 448, device: mla}
    outputs:
      - {name: output0, segment: output0, offset: 0,
         dtype: float32, shape: [1, 7, 16]}
    output-order: [output0]

  - id: decode
    kernel: boxdecode
    element: npuboxdecode
    type: yolov8
    canvas-width: 64
    canvas-height: 64
    head-order: channels-first
    threshold: 0.5
    iou: 0.45
    max-detections: 100
    num-classes: 3
    labels: [red, green, blue]
    required-meta: [preproc_original_width, preproc_original_height, preproc_affine_m00, preproc_affine_m01,
      preproc_affine_m02, preproc_affine_m10, preproc_affine_m11, preproc_affine_m12]
    input-segments:
      - {name: output0, size: 448, device: mla, from: infer.output0, offset: 0}
    inputs:
      - {name: output0, from: infer.output0, segment: output0, offset: 0, sink-pad: 0}
