plugin_sources += files(
  '../events/stream-info.c',
  'boxdecode.c',
  'chain.c',
  'convert.c',
  'infer.c',
  'json.c',
  'plugin.c',
  'processcvu.c',
  'processmla.c',
  'timing.c',
  'track.c',
  'zones.c',
)

loadables += shared_module('gstnpu', plugin_sources,
  dependencies: [npu_gst_dep, pango_dep, source_deps],
  c_args: '-DG_LOG_DOMAIN="npu"',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)
