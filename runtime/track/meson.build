support_sources += files(
  'assign.c',
  'leap.c',
  'look.c',
  'match.c',
  'motion.c',
  'tracker.c',
)
