runtime_sources += files(
  'array.c',
  'edit.c',
  'json.c',
  'map.c',
  'mask.c',
  'parts.c',
  'result.c',
  'run.c',
)
support_sources += files('bbox.c')
