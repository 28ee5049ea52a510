command_sources += files(
  '../../gst/events/jpeg.c',
  'camera.c',
  'elements.c',
  'log.c',
  'service.c',
)
if soup_dep.found()
  command_sources += files('access.c', 'metrics.c', 'page.c', 'status.c')
  command_sources += import('gnome').compile_resources('page-files', 'page.gresource.xml',
    c_name: 'page', extra_args: '--internal')
endif

configure_file(input: 'gst-npu.service.in', output: 'gst-npu.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')
