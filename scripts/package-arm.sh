#!/usr/bin/env bash
# Usage: package-arm.sh ARM_ROOT NATIVE_BUILD FOLDER. Builds the last commit's Debian package for
# arm64 in FOLDER/package, and runs the command in it under emulation.
set -euo pipefail
arm_root=$1 work=$3/package checkout=$PWD
rm -rf "$work"
mkdir -p "$work/source"
git archive HEAD | tar -x -C "$work/source"
cd "$work/source"

# The libraries' packages are looked up in the root's records, not in this system's.
libraries=$arm_root/usr/lib/aarch64-linux-gnu
NATIVE_BUILD=$2 MESON_OPTIONS="--cross-file $arm_root/cross.ini" \
  SHLIBDEPS_OPTIONS="-l$libraries -- --admindir=$arm_root/var/lib/dpkg" \
  DEB_BUILD_OPTIONS="nocheck noautodbgsym ${DEB_BUILD_OPTIONS:-}" \
  dpkg-buildpackage --host-arch arm64 --build=binary --no-sign --no-check-builddeps \
  >"$work/log" 2>&1 || {
  tail -n 30 "$work/log"
  exit 1
}

cd "$work"
dpkg-deb --extract gst-npu_*_arm64.deb unpacked
dpkg-deb --field gst-npu_*_arm64.deb Architecture Depends
GST_REGISTRY=$work/registry.bin "$checkout/tests/arm/yolox.py" \
  "$arm_root/emulate" unpacked/usr/bin/gst-npu || [ $? = 77 ]
echo "The package is $(realpath gst-npu_*_arm64.deb)"
