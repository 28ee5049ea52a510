authoring_sources += files(
  'draft.c',
  'exporters.c',
  'graph.c',
  'guess.c',
  'names.c',
  'rewrite.c',
  'usual.c',
)
