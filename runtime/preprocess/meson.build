runtime_sources += files(
  'axis.c',
  'canvas.c',
  'encoder.c',
  'geometry.c',
  'preprocess.c',
  'source.c',
  'workers.c',
)
