subdir('kernels')

runtime_sources = files(
  'converter.c',
  'binding.c',
  'cascade/gather.c',
  'cascade/regions.c',
  'cpu.c',
  'error.c',
  'stage.c',
  'tensor.c',
  'tensor-check.c',
  'tensor-layout.c',
  'text.c',
  'track/assign.c',
  'track/match.c',
  'track/motion.c',
  'track/tracker.c',
)
subdir('decode')
subdir('kv')
subdir('model')
subdir('onnx')
subdir('preprocess')
