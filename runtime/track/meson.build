runtime_sources += files(
  'assign.c',
  'match.c',
  'motion.c',
  'tracker.c',
)
