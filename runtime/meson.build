subdir('kernels')

runtime_sources = files(
  'cpu.c',
  'error.c',
  'stage.c',
)
subdir('decode')
subdir('model')
