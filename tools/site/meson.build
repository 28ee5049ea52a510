authoring_sources += files(
  'camera-keys.c',
  'element.c',
  'site.c',
)

install_data('site.schema.json', install_dir: get_option('datadir') / 'gst-npu')
