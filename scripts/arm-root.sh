# shellcheck shell=bash
# Unpacks a Debian root for arm64, to build the whole product against and to run under qemu-user.
# shellcheck disable=SC2154 # ./dev and setup.sh set the folders

arm_packages=(
  libc6-dev libstdc++6 check libyaml-dev libjson-glib-dev libyajl-dev libcurl4-openssl-dev libarchive-dev
  libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev libpango1.0-dev libgdk-pixbuf-2.0-dev
  libjpeg-dev libmosquitto-dev libsoup-3.0-dev libyuv-dev
  gstreamer1.0-tools gstreamer1.0-plugins-base gstreamer1.0-plugins-good fonts-dejavu-core
)
# What they depend on, but no build or test uses. It would be most of the root.
arm_unused='^(libgl1-mesa-dri|mesa-libgallium|libllvm|libz3|(lib)?perl|(lib)?python3|systemd)'
# Debian's other plugins take minutes to scan under emulation.
arm_plugins=(
  app audioconvert audioresample autodetect compositor coreelements coretracers imagefreeze jpeg
  multifile playback png rawparse typefindfunctions videoconvertscale videocrop videofilter
  videorate videotestsrc
)

# Prints the address of the Debian mirror that this system uses.
debian_mirror() {
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: bookworm" "Component: main" |
    grep -m 1 . || die "this system's apt has no source for Debian 12"
}

# fetch_arm_packages FOLDER SUITE PACKAGE...: downloads them and all they need, with an apt
# configuration of its own, so that the system needs no foreign architecture.
fetch_arm_packages() {
  local folder=$1 suite=$2 mirror source
  mirror=$(debian_mirror)
  mkdir -p "$folder"/{lists,archives}/partial
  touch "$folder/status"
  for source in "$suite" "$suite-backports"; do
    [ "$source" = bookworm-backports ] ||
      echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $source main"
  done >"$folder/sources.list"
  cat >"$folder/apt.conf" <<END
APT::Architecture "arm64"; APT::Architectures { "arm64"; }; APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)"; Acquire::Languages "none"; Debug::NoLocking "true";
Dir::State "$folder"; Dir::State::status "$folder/status"; Dir::Cache "$folder";
Dir::Etc::SourceList "$folder/sources.list"; Dir::Etc::SourceParts "-";
END
  # The system's settings are read after APT_CONFIG, and a container's turn off its cache.
  local apt=(env "APT_CONFIG=$folder/apt.conf" apt-get -qq -o Dir::Cache::pkgcache=packages.bin
    -o Acquire::GzipIndexes=false)
  "${apt[@]}" -c <(echo '#clear APT::Update::Post-Invoke; #clear APT::Update::Post-Invoke-Success;') update || return
  "${apt[@]}" install --simulate "${@:3}" | sed -n 's/^Inst \(\S*\) (\(\S*\).*/\1=\2/p' |
    grep -vE "$arm_unused" | (cd "$folder/archives" && xargs "${apt[@]}" download)
}

# unpack_arm_package ROOT FILE. The package's records are kept too, for dpkg-shlibdeps.
unpack_arm_package() {
  local name part info=$1/var/lib/dpkg/info
  name=$(dpkg-deb --field "$2" Package)
  dpkg-deb --fsys-tarfile "$2" |
    tar -xv -C "$1" --keep-directory-symlink --exclude=./usr/share/{doc,man,locale} |
    sed "s|^\.|$1|; s|/$||" >"$info/$name.list"
  for part in shlibs symbols; do
    dpkg-deb --info "$2" "$part" >"$info/$name.$part" 2>/dev/null || rm "$info/$name.$part"
  done
  dpkg-deb --show --showformat "Package: $name\nStatus: install ok installed\nVersion: \${Version}
Architecture: \${Architecture}\nMaintainer: -\nDescription: -\n\n" "$2" >>"$info/../status"
}

# The root's headers and libraries come before those of the compiler, which are Debian 12's.
write_cross_file() {
  local libraries=$1/usr/lib/aarch64-linux-gnu
  cat <<END
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
exe_wrapper = '$1/emulate'

[properties]
sys_root = '$1'
runner = '$1/emulate'
pkg_config_libdir = ['$libraries/pkgconfig', '$1/usr/share/pkgconfig']

[built-in options]
c_args = ['-march=armv8-a', '--sysroot=$1', '-isystem$1/usr/include/aarch64-linux-gnu',
  '-isystem$1/usr/include']
c_link_args = ['--sysroot=$1', '-B$libraries', '-Wl,-rpath-link=$libraries']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'armv8-a'
endian = 'little'
END
}

# The script that runs an arm64 program. The emulator cannot start GStreamer's plugin scanner.
write_runner() {
  cat <<END
#!/bin/sh
export GST_REGISTRY_FORK=no GST_PLUGIN_SYSTEM_PATH='$1/plugins' NPU_LIBRARY_PATH='$1/engines'
exec qemu-aarch64 -cpu cortex-a53 -L '$1' "\$@"
END
}

list_arm_wheels() {
  grep -oE '"(onnxruntime|ai-edge-litert)==[0-9.]+"' "$root/tools/scripts/install.py" | tr -d '"'
}

install_arm_engines() {
  local wheel work=$1/wheels
  make_venv
  for wheel in $(list_arm_wheels); do
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile --no-deps \
      --only-binary :all: --upgrade --python-version 3.11 --target "$work" \
      --platform={manylinux_2_27_aarch64,manylinux_2_28_aarch64} "$wheel" 2>&1 || return
  done
  mkdir "$1/engines"
  mv "$work"/onnxruntime/capi/libonnxruntime*.so* "$work"/ai_edge_litert/libLiteRt*.so "$1/engines"
  rm -r "$work"
}

# install_arm_root FOLDER SUITE PACKAGE...
install_arm_root() {
  local folder=$1 file core
  [ ! -e "$folder/ready" ] || return 0
  say "getting Debian $2 for arm64"
  rm -rf "$folder"
  mkdir -p "$folder"/{usr/lib,var/lib/dpkg/{info,updates},proc,plugins}
  ln -s usr/lib "$folder/lib"
  fetch_arm_packages "$folder/apt" "${@:2}" || die "cannot download the arm64 packages"
  for file in "$folder"/apt/archives/*.deb; do
    unpack_arm_package "$folder" "$file"
  done
  rm -r "$folder/apt"
  while IFS= read -r -d '' file; do
    ln -sfn "$folder$(readlink "$file")" "$file"
  done < <(find "$folder" -type l -lname '/*' -print0)
  for file in "${arm_plugins[@]}"; do
    ln -s "$folder/usr/lib/aarch64-linux-gnu/gstreamer-1.0/libgst$file.so" "$folder/plugins"
  done
  # Without this the engines read the host's file, and LiteRT crashes.
  for ((core = 0; core < $(nproc --all); core++)); do
    printf '%s\t: %s\n' processor "$core" Features 'fp asimd' 'CPU implementer' 0x41 \
      'CPU architecture' 8 'CPU variant' 0x0 'CPU part' 0xd03 'CPU revision' 4
    echo
  done >"$folder/proc/cpuinfo"
  install_arm_engines "$folder" || die "cannot get the arm64 engines"
  touch "$folder/ready"
}

# need_arm_root SUITE [PACKAGE...]: sets arm_root.
need_arm_root() {
  local contents
  contents="$* ${arm_packages[*]} $arm_unused ${arm_plugins[*]} $(list_arm_wheels)"
  arm_root=$cache/arm64/$1/$(sha256sum <<<"$contents" | cut -c1-16)
  locked "$cache/arm64/$1" install_arm_root "$arm_root" "$1" "${arm_packages[@]}" "${@:2}"
  write_cross_file "$arm_root" >"$arm_root/cross.ini"
  install <(write_runner "$arm_root") "$arm_root/emulate"
}
