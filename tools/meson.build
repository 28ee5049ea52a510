gst_npu = executable('gst-npu',
  'cli.c',
  'main.c',
  dependencies: [npu_dep, gst_deps],
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)

# The command and all that it loads, without tests and examples.
alias_target('command', gst_npu, loadables)
