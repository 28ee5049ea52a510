runtime_sources += files(
  'bbox.c',
  'json.c',
  'map.c',
  'result.c',
)
