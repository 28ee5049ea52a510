authoring_sources += files(
  'draft.c',
  'facts.c',
  'index-write.c',
  'write.c',
)
