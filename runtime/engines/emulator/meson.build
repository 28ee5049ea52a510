if get_option('emulator').allowed()
  engines += {'emulator': declare_dependency(sources: files(
    'device.c',
    'emulator.c',
  ))}
endif
