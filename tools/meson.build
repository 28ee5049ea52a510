gst_npu = executable('gst-npu',
  'cli.c',
  'launch-line.c',
  'main.c',
  'media/annotate.c',
  'media/feed.c',
  'media/input.c',
  'media/outfile.c',
  'media/pipe.c',
  'media/reader.c',
  'media/still.c',
  'media/video-file.c',
  'media/window.c',

  'bench.c',
  'check.c',
  'codegen.c',
  'expand.c',
  'devices.c',
  'pipeline.c',
  'run.c',
  c_args: '-DPLUGIN_DIR="@0@"'.format(get_option('prefix') / get_option('libdir') / 'gstreamer-1.0'),
  dependencies: [npu_gst_dep, tools_deps],
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)

# The command and all that it loads, without tests and examples.
alias_target('command', gst_npu, loadables)
