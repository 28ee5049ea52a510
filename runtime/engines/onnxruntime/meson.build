if get_option('onnxruntime').allowed()
  engines += {'onnxruntime': declare_dependency(sources: files(
    'cache.c',
    'devices.c',
    'library.c',
    'onnxruntime.c',
    'providers.c',
  ))}
endif
