authoring_sources += files(
  'draft.c',
  'facts.c',
  'index-write.c',
  'settings.c',
  'write.c',
)
