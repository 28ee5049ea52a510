authoring_sources += files(
  'flow.c',
  'graph.c',
  'import.c',
  'rows.c',
  'source.c',
  'transform.c',
)
if archive_dep.found()
  authoring_sources += files('tar.c')
endif
