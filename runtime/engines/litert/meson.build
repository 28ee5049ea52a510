if get_option('litert').allowed()
  engines += {'litert': declare_dependency(sources: files(
    'lane.c',
    'library.c',
    'litert.c',
  ))}
endif
