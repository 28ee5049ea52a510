runtime_sources += files('gather.c')
support_sources += files('cuts.c', 'regions.c')
