remote_curl_dep = dependency('libcurl', version: '>= 7.68', required: get_option('remote'))
if remote_curl_dep.found() and yajl_dep.found()
  engines += {'remote': declare_dependency(dependencies: [remote_curl_dep, json_parser_dep],
    compile_args: '-DPACKAGE_VERSION="@0@"'.format(meson.project_version()), sources: files(
    'http.c',
    'pool.c',
    'protocol.c',
    'remote.c',
    'reply.c',
    'settings.c',
    'token.c',
    'values.c',
  ))}
endif
