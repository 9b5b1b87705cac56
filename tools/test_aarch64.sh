#!/bin/sh
# Usage: test_aarch64.sh FOLDER
# Runs the kernel tests on NEON: natively on an Arm machine, else cross-compiled, under qemu-user.
set -eu
folder=$1
sysroot=${XDG_CACHE_HOME:-$HOME/.cache}/wick/aarch64
libraries="libjson-c-dev libjson-c5 libdeflate-dev libdeflate0 libsleef-dev libsleef3 libcmocka-dev libcmocka0"

# Unpacks the arm64 packages into a folder, with package lists of its own. Installing them would
# add an architecture to the whole system, and can force an upgrade of its C library.
unpack_libraries() (
  echo "Unpacking the arm64 builds of $libraries into $sysroot"
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  chmod go+rx "$scratch"
  cd "$scratch"
  mkdir -p lists/partial "$sysroot"
  touch status
  set -- -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$scratch" \
    -o Dir::State::Lists="$scratch/lists" -o Dir::State::status="$scratch/status" \
    -o APT::Sandbox::User="$(id -un)"
  apt-get "$@" update && apt-get "$@" download $libraries ||
    { echo "apt's sources have no arm64 packages. Ubuntu keeps them on its ports mirror." >&2 && exit 1; }
  for package in *.deb; do dpkg-deb --extract "$package" "$sysroot"; done
  echo "$libraries" >"$sysroot/unpacked"
)

if [ "$(uname -m)" = aarch64 ]; then
  tools/system_packages.sh build test
  set --
else
  tools/system_packages.sh build aarch64
  [ "$(cat "$sysroot/unpacked" 2>/dev/null)" = "$libraries" ] || unpack_libraries
  export PKG_CONFIG_SYSROOT_DIR="$sysroot"
  export PKG_CONFIG_LIBDIR="$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig"
  set -- -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
    -DCMAKE_C_FLAGS="-isystem $sysroot/usr/include/aarch64-linux-gnu" \
    -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;/usr/aarch64-linux-gnu"
fi

tools/build.sh "$folder" -DWICK_TESTS=ON "$@" wick kernel_tests
ctest --test-dir "$folder" --label-regex kernels --output-on-failure --no-tests=error \
  --parallel "${JOBS:-$(nproc)}"
