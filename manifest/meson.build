manifest_sources = files(
  'fetch.c',
  'load.c',
  'plan.c',
  'snapshot.c',
)
support_sources += files(
  'broker-address.c',
  'credentials.c',
  'plan-facts.c',
  'zones.c',
)
subdir('pack')
subdir('read')
subdir('table')
subdir('yaml')

install_data('manifest.schema.json', install_dir: get_option('datadir') / 'gst-npu')
