if get_option('openvino').allowed()
  engines += {'openvino': declare_dependency(sources: files(
    'hazards.c',
    'library.c',
    'model.c',
    'openvino.c',
  ))}
endif
