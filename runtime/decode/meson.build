runtime_sources += files(
  'result-bbox.c',
  'result-json.c',
  'result-map.c',
  'result.c',
)
