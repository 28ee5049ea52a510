manifest_sources = files(
  'plan.c',
)
