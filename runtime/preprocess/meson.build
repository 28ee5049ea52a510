runtime_sources += files(
  'axis.c',
  'canvas.c',
  'encoder.c',
  'geometry.c',
  'pixels.c',
  'preprocess.c',
  'source.c',
  'warp.c',
  'workers.c',
)
