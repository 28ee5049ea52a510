if get_option('litert').allowed()
  engines += {'litert': declare_dependency(sources: files(
    'delegate.c',
    'devices.c',
    'gpu.c',
    'lane.c',
    'library.c',
    'litert.c',
    'log.c',
    'options.c',
    'vendors.c',
  ))}
endif
