manifest_sources += files(
  'builder-find.c',
  'builder-segments.c',
  'builder-tensors.c',
  'builder.c',
  'check-bindings.c',
  'check-kernel.c',
  'check-memory.c',
  'check.c',
  'checker.c',
)
support_sources += files(
  'kinds.c',
  'schema-payloads.c',
  'schema-rows.c',
  'schema.c',
)
