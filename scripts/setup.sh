# shellcheck shell=bash
# What ./dev installs and builds. Nothing here reads standard input or writes standard output.

build_dir=${root:?}/build
cache=${XDG_CACHE_HOME:-${HOME:-$build_dir}/.cache}/gst-npu/dev
venv=$cache/venv

say() {
  printf 'dev: %s\n' "$*" >&2
}

die() {
  say "$@"
  exit 1
}

die_usage() {
  say "$@"
  exit 2
}

# locked FOLDER COMMAND...: runs COMMAND while no other ./dev works in FOLDER.
locked() {
  { mkdir -p "$1" && [ -w "$1" ]; } 2>/dev/null ||
    die "cannot write in $1. ./dev writes in the checkout, and in XDG_CACHE_HOME or ~/.cache"
  (
    flock 9
    "${@:2}" 9<&-
  ) 9<"$1" </dev/null >&2
}

need_packages() {
  if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    say "this system has no apt. If a step fails, install its equivalents of: $*"
    return
  fi
  local installed package missing=() as_root=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  local by_hand="as root, run: apt-get install --no-install-recommends ${missing[*]}"
  if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null || die "packages are missing, and there is no sudo; $by_hand"
    as_root=(sudo)
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
    apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0)
  say "installing ${missing[*]}"
  "${apt[@]}" update </dev/null >&2 || say "apt-get update failed; trying the lists at hand"
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >/dev/null ||
    die "cannot install the packages; $by_hand"
}

# The system's Python is preferred: a version manager's may vanish under the environment.
make_venv() {
  [ ! -e "$venv/ready" ] || [ ! -x "$venv/bin/python" ] || return 0
  local python=/usr/bin/python3
  [ -x "$python" ] || python=python3
  "$python" -m venv --clear "$venv" || die "cannot make a Python environment in $venv"
  touch "$venv/ready"
}

pip_install() {
  make_venv
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
    --only-binary :all: "$@"
}

install_python() {
  local pins=$root/scripts/python-pins.txt stamp
  stamp=$venv/has-$(cat "$pins" - <<<"$*" | sha256sum | cut -c1-16)
  [ ! -e "$stamp" ] || [ ! -x "$venv/bin/python" ] || return 0
  say "installing Python packages: $*"
  pip_install --constraint "$pins" "$@" || die "cannot install the Python packages $*"
  touch "$stamp"
}

need_python() {
  locked "$cache" install_python "$@"
}

# The build folder links to each engine, so that it works on whatever becomes of the cache's name.
install_engines() {
  local engine
  make_venv
  "$venv/bin/python" -B "$root/tools/scripts/install.py" --folder "$cache/engines" "$@" >/dev/null ||
    die "cannot get the engines"
  mkdir -p "$build_dir/libraries"
  for engine; do
    ln -sfn "$cache/engines/$engine" "$build_dir/libraries/$engine"
  done
}

need_engines() {
  locked "$cache" install_engines "$@"
}

# Each inference server has its own environment, since their packages' versions conflict.
install_server() {
  local pins=$root/scripts/$1-pins.txt venv
  venv=$cache/servers/$1-$(sha256sum <"$pins" | cut -c1-16)
  if [ ! -e "$venv/installed" ] || [ ! -x "$venv/bin/python" ]; then
    say "getting the inference server $1"
    pip_install --no-deps --requirement "$pins" || die "cannot install $1"
    touch "$venv/installed"
  fi
  mkdir -p "$build_dir/servers"
  ln -sfn "$venv" "$build_dir/servers/$1"
}

need_servers() {
  local server
  for server; do
    locked "$cache/servers" install_server "$server"
  done
}

# Only promtool is unpacked, since installing its package would start a server.
unpack_promtool() {
  (cd "$1" && apt-get -qq download prometheus &&
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=3 ./usr/bin/promtool &&
    rm prometheus_*.deb) || die "cannot get promtool from Debian's package prometheus"
}

need_promtool() {
  local folder=$cache/promtool
  [ -x "$folder/promtool" ] || locked "$folder" unpack_promtool "$folder"
  mkdir -p "$build_dir/servers"
  ln -sfn "$folder/promtool" "$build_dir/servers/promtool"
}

install_providers() {
  local folder=$1
  [ ! -e "$folder/ready" ] || return 0
  say "getting ${*:2}"
  rm -rf "$folder"
  pip_install --no-deps --python-version 3.11 --target "$folder" "${@:2}" || die "cannot get ${*:2}"
  touch "$folder/ready"
}

install_lavapipe() {
  [ ! -e "$1/ready" ] || return 0
  say "getting lavapipe"
  rm -rf "$1"
  micromamba create -q -y -p "$1" -c conda-forge "mesa-lavapipe=$2" || die "cannot get lavapipe"
  touch "$1/ready"
}

# What lets accelerators' code run with no hardware: two of ONNX Runtime's providers, and Mesa's
# software Vulkan driver. Debian 12's is too old for WebGPU, so only CI gets that one.
need_devices() {
  local wheels=(onnxruntime-openvino==1.24.1 onnxruntime-ep-webgpu==0.4.0) mesa=26.2.3 folder
  [ "$(uname -m)" = x86_64 ] || return 0
  folder=$cache/devices/providers-$(sha256sum <<<"${wheels[*]}" | cut -c1-16)
  locked "$cache/devices" install_providers "$folder" "${wheels[@]}"
  mkdir -p "$build_dir/devices"
  ln -sfn "$folder/onnxruntime/capi" "$build_dir/devices/openvino"
  ln -sfn "$folder/onnxruntime_ep_webgpu" "$build_dir/devices/webgpu"
  [ -n "${CI:-}" ] && command -v micromamba >/dev/null || return 0
  locked "$cache/devices" install_lavapipe "$cache/devices/lavapipe-$mesa" "$mesa"
  ln -sfn "$cache/devices/lavapipe-$mesa" "$build_dir/devices/lavapipe"
}

install_onnxruntime_headers() {
  local folder=$1
  [ ! -d "$folder" ] || return 0
  say "getting ONNX Runtime's headers"
  rm -rf "$folder.part"
  micromamba create -q -y -p "$folder.part" --no-deps -c conda-forge "onnxruntime-cpp=$2=*cpu" ||
    die "cannot get ONNX Runtime's headers"
  mv "$folder.part/include/onnxruntime/core/session" "$folder"
  rm -rf "$folder.part"
}

# Only conda-forge has them, so only CI tests our declarations against them.
# shellcheck disable=SC2034 # ./dev reads the result
need_onnxruntime_headers() {
  local version=1.24.2
  onnxruntime_headers=
  [ -n "${CI:-}" ] || return 0
  if ! command -v micromamba >/dev/null; then
    say "there is no micromamba, so ONNX Runtime's header is not compared with ours"
    return
  fi
  onnxruntime_headers=$cache/onnxruntime-headers-$version
  locked "$cache" install_onnxruntime_headers "$onnxruntime_headers" "$version"
}

# Without their dependencies, and so with only the plugins that the tests use.
install_new_gstreamer() {
  local folder=$1 pins=$2 plugin
  [ ! -e "$folder/ready" ] || return 0
  say "getting GStreamer 1.28"
  rm -rf "$folder"
  micromamba create -q -y -p "$folder" --no-deps -c conda-forge --file "$pins" ||
    die "cannot get GStreamer 1.28"
  for plugin in "$folder"/lib/gstreamer-1.0/libgst*.so; do
    case ${plugin##*/libgst} in
    app.so | compositor.so | core* | rawparse.so | tensordecoders.so) ;;
    videoconvertscale.so | videocrop.so | videofilter.so | videotestsrc.so) ;;
    *) rm "$plugin" ;;
    esac
  done
  touch "$folder/ready"
}

# Debian 12's GStreamer has no analytics meta, so CI configures a second build against
# conda-forge's. Its tests build what they need.
configure_new_gstreamer() {
  local pins=$root/scripts/gstreamer-pins.txt folder
  [ -n "${CI:-}" ] || return 0
  if ! command -v micromamba >/dev/null; then
    say "there is no micromamba, so nothing is tested with GStreamer 1.28"
    return
  fi
  folder=$cache/gstreamer-$(sha256sum <"$pins" | cut -c1-16)
  locked "$cache" install_new_gstreamer "$folder" "$pins"
  build_dir=$build_dir/new-gstreamer build build.ninja --pkg-config-path="$folder/lib/pkgconfig" \
    -Dbuildtype=plain -Dwerror=true -Dauto_features=disabled \
    -D{gstreamer,analytics,overlay,onnxruntime,emulator,tests}=enabled
}

run_build() {
  local target=$1 log=$build_dir/setup.log
  shift
  if [ ! -e "$build_dir/build.ninja" ] || [ $# -gt 0 ]; then
    [ ! -e "$build_dir/build.ninja" ] || set -- --reconfigure "$@"
    meson setup "$@" "$build_dir" "$root" >"$log" 2>&1 || {
      tail -n 20 "$log"
      die "cannot configure the build; the whole log is $log"
    }
  fi
  say building
  if [ -t 2 ]; then
    ninja -C "$build_dir" "$target"
  elif ! ninja -C "$build_dir" "$target" >"$log" 2>&1; then
    grep -v '^\[[0-9/]*\] ' "$log"
    die "the build failed"
  fi
}

# build TARGET [MESON OPTION...]
build() {
  locked "$build_dir" run_build "$@"
}

is_built() {
  [ -x "$build_dir/tools/gst-npu" ] && [ -d "$build_dir/libraries" ]
}

prepend() {
  export "$1=$2${!1:+:${!1}}"
}

use_build() {
  local folder
  prepend PATH "$build_dir/tools"
  prepend GST_PLUGIN_PATH "$build_dir/gst/plugin"
  prepend GI_TYPELIB_PATH "$build_dir/gst"
  prepend PYTHONPATH "$root/gst/python"
  prepend NPU_MODULE_PATH "$build_dir/runtime/engines"
  prepend PKG_CONFIG_PATH "$build_dir/meson-uninstalled"
  prepend LD_LIBRARY_PATH "$build_dir:$build_dir/gst"
  export GST_REGISTRY=${GST_REGISTRY:-$build_dir/registry.bin}
  for folder in "$build_dir"/libraries/*; do
    export NPU_LIBRARY_PATH=${NPU_LIBRARY_PATH:+$NPU_LIBRARY_PATH:}$folder
  done
}
