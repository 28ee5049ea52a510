# For the remote engine and the command, which read JSON that others wrote.
yajl_dep = dependency('yajl', required: have_tools or get_option('remote').enabled())
json_parser_dep = declare_dependency(sources: files('parser.c'), dependencies: [json_dep, yajl_dep])
