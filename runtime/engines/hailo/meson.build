if get_option('hailo').allowed()
  engines += {'hailo': declare_dependency(sources: files(
    'board.c',
    'hailo.c',
    'library.c',
    'network.c',
    'streams.c',
  ))}
endif
