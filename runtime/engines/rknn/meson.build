if get_option('rknn').allowed()
  engines += {'rknn': declare_dependency(sources: files(
    'board.c',
    'copying.c',
    'library.c',
    'native.c',
    'ports.c',
    'rknn.c',
  ))}
endif
