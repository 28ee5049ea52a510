# shellcheck shell=bash
# What ./dev test and ./dev check build and run. Downloads and lints go on beside the rest, to fill
# idle cores.
# shellcheck disable=SC2154 # ./dev and the other scripts set the folders and the lists

new_gstreamer_tests=(analytics memory neighbours nnstreamer orientation outputs regions tensors track)
test_logs=()
report=()
if [ "$(uname -m)" = aarch64 ]; then apt_arm=() simulators=(); fi

need_test_tools() {
  need_python pytest pytest-xdist pillow numpy onnx onnxruntime opencv-python pycocotools jsonschema \
    PyYAML safetensors ruff mypy
  need_engines "${engines[@]}"
}

# build_for_tests [MESON OPTION...]
build_for_tests() {
  local debug=true downloads
  [ -z "${CI:-}" ] || debug=false # Debug information slows the build.
  need_packages "${apt_build[@]}" "${apt_test[@]}" "${apt_install[@]}" "${apt_servers[@]}"
  need_test_tools &
  downloads=$!
  build all -Ddebug=$debug -Dwerror=true -Dtests=enabled "$@"
  wait "$downloads"
  PATH=$venv/bin:$PATH
}

# build_arm SUITE: sets arm_build.
build_arm() {
  local more=()
  [ "$1" = bookworm ] || more=(mesa-teflon-delegate/trixie-backports mesa-drm-shim/trixie-backports)
  need_arm_root "$1" "${more[@]}"
  arm_build=$build_dir/arm64-$1
  # The kernels are always optimised. The rest builds in half the time without that.
  build_dir=$arm_build build arm-tests --cross-file "$arm_root/cross.ini" -Dwerror=true \
    -Doptimization=0 -Ddebug=false -Dtests=enabled -D{tools,overlay,remote}=enabled
}

# The analyser sees every source file, so this configures every build, with the benchmarks.
build_for_slow_checks() {
  local downloads
  need_packages "${apt_build[@]}" "${apt_bench[@]}" "${apt_arm[@]}" "${apt_browser[@]}" \
    check clang-tidy
  need_engines "${engines[@]}" "${simulators[@]}"
  need_onnxruntime_headers
  {
    need_servers triton kserve
    need_promtool
    need_devices
    configure_new_gstreamer
  } &
  downloads=$!
  build_for_tests -Dopenvino-headers="$build_dir/libraries/openvino/include" \
    -Donnxruntime-headers="$onnxruntime_headers" -Dbenchmarks=enabled
  if [ ${#apt_arm[@]} -gt 0 ]; then build_arm bookworm; fi
  wait "$downloads"
  need_python supervision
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

# outside_build COMMAND...: for another build's tests, which must not find this one's libraries.
outside_build() {
  env -u LD_LIBRARY_PATH -u GST_PLUGIN_PATH -u NPU_MODULE_PATH -u GST_REGISTRY "$@"
}

# In one process, since the emulator would translate the engine's code again after each fork.
test_arm() {
  CK_FORK=no NPU_TEST_PERCENT=1 run_suites "$arm_build" outside_build meson test -C "$arm_build" \
    --no-rebuild --print-errorlogs --timeout-multiplier 10 --suite={arm,elements,kernels}
}

test_other_builds() {
  local folder=$build_dir/new-gstreamer
  run_suites "$folder" outside_build \
    meson test -C "$folder" --print-errorlogs "${new_gstreamer_tests[@]/#/elements-}"
  for folder in "$build_dir"/{address,thread}; do
    CK_FORK=no NPU_TEST_PERCENT=3 run_suites "$folder" scripts/sanitize.sh "$folder" --suite streams
  done
  [ -z "${arm_build:-}" ] || test_arm
}

# Ends with the count of test functions.
report_results() {
  # With the test data at hand, nothing has a reason to skip.
  if [ -d "$root/../shared/data" ] && [ -n "${CI:-}" ]; then report+=(--forbid-skips); fi
  say "done, after $SECONDS s"
  python3 "$root/scripts/count_tests.py" "${report[@]}" "${test_logs[@]}"
}

run_tests() {
  local lints
  cd "$root" || exit
  build_for_tests
  in_spare_time 10 scripts/lint.sh >"$build_dir/lint.log" 2>&1 &
  lints=$!
  use_build
  run_suites "$build_dir" meson test -C "$build_dir" --no-rebuild --print-errorlogs --no-suite slow
  wait "$lints" || report+=(--failed lint)
  cat "$build_dir/lint.log"
  report_results
}

run_slow_checks() {
  local builds analyser
  cd "$root" || exit
  build_for_slow_checks
  in_spare_time 10 build_for_other_tests >"$build_dir/other-builds.log" 2>&1 &
  builds=$!
  in_spare_time 19 scripts/analyse.sh "$build_dir" >"$build_dir/analyser.log" 2>&1 &
  analyser=$!
  use_build
  if [ -d ../shared/data ]; then
    python3 -B "$build_dir/tools/scripts/demo.py" --output "$build_dir/demo" ||
      report+=(--failed "getting the demo's model")
  fi
  run_suites "$build_dir" meson test -C "$build_dir" --no-rebuild --print-errorlogs --suite slow
  wait "$builds" || report+=(--failed "a build with a sanitizer or GStreamer 1.28")
  cat "$build_dir/other-builds.log"
  test_other_builds
  wait "$analyser" || report+=(--failed clang-tidy)
  cat "$build_dir/analyser.log"
  report_results
}

# check_arm SUITE
check_arm() {
  cd "$root" || exit
  need_packages "${apt_build[@]}" "${apt_arm[@]}" check debhelper fakeroot g++-aarch64-linux-gnu
  build_arm "$1"
  test_arm
  build all
  scripts/package-arm.sh "$arm_root" "$build_dir" "$arm_build" || report+=(--failed "the package")
  report_results
}
