# The model of "gst-npu demo", which puts this file and the converted weights beside its results.
version: 1
name: detr-resnet-50
model:
  path: detr-resnet-50.onnx
preprocess:
  color: rgb
  resize: stretch
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
decode:
  type: detr
  labels: coco
  threshold: 0.9
