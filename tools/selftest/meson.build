command_sources += files(
  'child.c',
  'devices.c',
  'host.c',
  'report.c',
)
