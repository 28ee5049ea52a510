# YOLOX-nano (Apache-2.0): small enough for real time on a CPU. Its 4 MB are downloaded once.
#
#   gst-npu run examples/yolox-nano.yaml -i video.mp4 --show
version: 1
name: yolox-nano
model:
  url: https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx
  sha256: c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d
preprocess:
  color: bgr
  resize: letterbox
  align: top-left
  range: [0, 255]
decode:
  type: yolox
  labels: coco
