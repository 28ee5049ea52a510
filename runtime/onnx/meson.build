support_sources += files(
  'cut.c',
  'describe.c',
  'external.c',
  'onnx.c',
  'protobuf.c',
)
