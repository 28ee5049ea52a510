plugin_sources += files('stream-info.c')
if mqtt_dep.found()
  plugin_sources += files('broker.c', 'mqtt-link.c', 'outbox.c')
endif
if have_source
  plugin_sources += files('album.c', 'jpeg.c')
endif
