support_sources += files(
  'counter.c',
  'geometry.c',
  'shape.c',
)
