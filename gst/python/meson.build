if not introspection.allowed() and not meson.is_cross_build()
  subdir_done()
endif
python_folder = get_option('python-dir')
install_subdir('gst_npu', install_dir: python_folder, exclude_directories: '__pycache__')
install_data('gi/overrides/Npu.py', install_dir: python_folder / 'gi' / 'overrides')
