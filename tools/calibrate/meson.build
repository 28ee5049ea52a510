authoring_sources += files(
  'calibration.c',
  'contract.c',
  'cut.c',
)
