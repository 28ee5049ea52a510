# shellcheck shell=bash
# What ./dev test builds and runs. Downloads and lints go on beside the rest, to fill idle cores.
# shellcheck disable=SC2154 # ./dev and setup.sh set the folders and the lists

new_gstreamer_tests=(analytics neighbours nnstreamer outputs regions track)
test_logs=()
report=()

need_check_packages() {
  if [ "$(uname -m)" = aarch64 ]; then apt_arm=() simulators=(); fi
  need_packages "${apt_build[@]}" "${apt_bench[@]}" "${apt_arm[@]}" "${apt_check[@]}" \
    "${apt_install[@]}" "$@"
}

# Tests and lints see every source file, so they build the benchmarks too.
build_for_checks() {
  need_python pytest pillow numpy onnx pycocotools jsonschema PyYAML safetensors ruff mypy
  need_engines "${engines[@]}" "${simulators[@]}"
  need_onnxruntime_headers
  local debug=true
  [ -z "${CI:-}" ] || debug=false # Debug information slows the build.
  build all -Ddebug=$debug -Dopenvino-headers="$build_dir/libraries/openvino/include" \
    -Donnxruntime-headers="$onnxruntime_headers" -Dwerror=true -Dtests=enabled -Dbenchmarks=enabled
  PATH=$venv/bin:$PATH
}

# The lints need these too, for the files that only they compile.
set_up_other_builds() {
  configure_new_gstreamer
  if [ ${#apt_arm[@]} -gt 0 ]; then
    build_dir=$build_dir/aarch64 build all -Dwerror=true -Dkernels-only=true \
      --cross-file "$root/cross/aarch64-linux-gnu.ini"
  fi
}

# build_sanitized KIND TARGET [MESON OPTION...]. Unoptimised, since building takes longer than running.
build_sanitized() {
  local checks=$1
  [ "$1" = thread ] || checks=address,undefined
  build_dir=$build_dir/$1 build "${@:2}" -Db_sanitize="$checks" -Doptimization=0 -Ddebug=false \
    -Dc_args=-g1 -Dtests=enabled -D{tools,examples,introspection,openvino,litert,remote}=disabled
}

build_for_other_tests() {
  local name
  build_sanitized address stream-tests -Dsimd=disabled
  build_sanitized thread stream-tests -Dsimd=disabled
  [ -d "$build_dir/new-gstreamer" ] || return 0
  for name in "${new_gstreamer_tests[@]}"; do
    build_dir=$build_dir/new-gstreamer build "tests/elements/test-$name"
  done
}

# in_spare_time NICENESS COMMAND...
in_spare_time() {
  renice -n "$1" -p "$BASHPID" >/dev/null || true
  "${@:2}"
}

# run_suites FOLDER COMMAND...: runs COMMAND, which tests the build in FOLDER, if that is there.
run_suites() {
  [ -d "$1" ] || return 0
  say "testing ${1#"$root/"}, after $SECONDS s"
  test_logs+=("$1/meson-logs/testlog.json")
  rm -f "${test_logs[-1]}"
  "${@:2}" || report+=(--failed "the tests in ${1#"$root/"}")
}

test_other_builds() {
  local folder=$build_dir/new-gstreamer
  run_suites "$folder" env -u LD_LIBRARY_PATH -u GST_PLUGIN_PATH -u NPU_MODULE_PATH \
    meson test -C "$folder" --print-errorlogs "${new_gstreamer_tests[@]/#/elements-}"
  for folder in "$build_dir"/{address,thread}; do
    CK_FORK=no NPU_TEST_PERCENT=3 run_suites "$folder" scripts/sanitize.sh "$folder" --suite streams
  done
  folder=$build_dir/aarch64
  run_suites "$folder" meson test -C "$folder" --no-rebuild --print-errorlogs
  if [ -d "$folder" ] && ! ninja -C "$folder" count-instructions; then
    report+=(--failed "the count of Arm instructions")
  fi
}

# Ends with the count of tests.
run_checks() {
  local downloads builds lints
  cd "$root" || exit
  need_check_packages "${apt_servers[@]}"
  {
    need_servers triton kserve
    set_up_other_builds
  } &
  downloads=$!
  build_for_checks
  wait "$downloads"
  in_spare_time 10 build_for_other_tests >"$build_dir/other-builds.log" 2>&1 &
  builds=$!
  in_spare_time 19 scripts/lint.sh "$build_dir" >"$build_dir/lint.log" 2>&1 &
  lints=$!
  use_build
  # With the test data at hand, nothing has a reason to skip.
  if [ -d ../shared/data ]; then
    python3 -B "$build_dir/tools/scripts/demo.py" --output "$build_dir/demo" ||
      report+=(--failed "getting the demo's model")
    [ -z "${CI:-}" ] || report+=(--forbid-skips)
  fi
  run_suites "$build_dir" meson test -C "$build_dir" --no-rebuild --print-errorlogs
  wait "$builds" || report+=(--failed "a build with a sanitizer or GStreamer 1.28")
  cat "$build_dir/other-builds.log"
  test_other_builds
  wait "$lints" || report+=(--failed lint)
  cat "$build_dir/lint.log"
  say "done, after $SECONDS s"
  python3 scripts/count_tests.py "${report[@]}" "${test_logs[@]}"
}
