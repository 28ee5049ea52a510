runtime_sources += files(
  'cache.c',
  'dump.c',
  'graph.c',
  'identity.c',
  'step.c',
  'summary.c',
)
