preprocess: {color: bgr}
stages:
  - kernel: cast
    inputs: [{name: images, shape: [1, 3, 64, 64], dtype: float16}]
  - {kernel: infer, path: detector.onnx}
  - {id: half, kernel: cast, outputs: [{dtype: float16}]}
decode: {type: yolov8}
