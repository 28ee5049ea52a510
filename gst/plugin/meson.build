plugin_sources += files(
  'boxdecode.c',
  'chain.c',
  'convert.c',
  'infer.c',
  'json.c',
  'label-query.c',
  'loans.c',
  'plugin.c',
  'processcvu.c',
  'processmla.c',
  'state.c',
  'timing.c',
  'track.c',
  'window.c',
  'zones.c',
)
if mqtt_dep.found()
  plugin_sources += files('mqtt-sink.c')
endif
if have_source
  plugin_sources += files('snapshot.c')
endif

loadables += shared_module('gstnpu', plugin_sources,
  dependencies: [npu_gst_dep, pango_dep, source_deps, mqtt_dep],
  c_args: '-DG_LOG_DOMAIN="npu"',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)
