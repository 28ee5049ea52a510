manifest_test_dep = declare_dependency(sources: 'plans.c',
  dependencies: [authoring_dep, test_support_dep])

foreach name : ['checker', 'forms']
  test('manifest-' + name,
    executable('test-' + name, 'test-@0@.c'.format(name), dependencies: manifest_test_dep),
    depends: loadables, env: dev_env)
endforeach

if have_tools and meson.can_run_host_binaries()
  generated_tables = []
  foreach name : ['board', 'described', 'detector', 'graph']
    generated_tables += custom_target(name + '-table',
      input: 'samples' / name + '.yaml',
      output: name + '-table.h',
      command: [gst_npu, 'codegen', '--symbol', name + '_table', '@INPUT@'],
      capture: true,
    )
  endforeach
  test('manifest-codegen', executable('test-codegen', 'test-codegen.c', generated_tables,
    dependencies: manifest_test_dep))
endif

if curl_dep.found()
  test('manifest-fetch', executable('test-fetch', 'test-fetch.c', dependencies: test_support_dep))
endif

if archive_dep.found()
  test('manifest-pack', executable('test-pack', 'test-pack.c',
    dependencies: [authoring_dep, test_support_dep]),
    depends: loadables, env: dev_env, timeout: 90)
endif

if 'onnxruntime' in engines
  test('manifest-updates', executable('test-updates', 'test-updates.c', link_with: model_helpers,
    dependencies: test_support_dep), depends: loadables, env: dev_env, timeout: 90)
endif
