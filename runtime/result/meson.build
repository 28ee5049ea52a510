runtime_sources += files(
  'array.c',
  'bbox.c',
  'edit.c',
  'json.c',
  'map.c',
  'mask.c',
  'parts.c',
  'result.c',
  'run.c',
)
