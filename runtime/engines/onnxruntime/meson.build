if get_option('onnxruntime').allowed()
  engines += {'onnxruntime': declare_dependency(sources: files(
    'append.c',
    'cache.c',
    'devices.c',
    'library.c',
    'nvidia.c',
    'onnxruntime.c',
    'options.c',
    'providers.c',
    'session.c',
  ))}
endif
