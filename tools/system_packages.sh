#!/bin/sh
# Usage: system_packages.sh GROUP...
# Installs those of the groups' Debian or Ubuntu packages that are missing.
set -eu

has_python() {
  python3 -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
}

packages_of() {
  case $1 in
    build) echo gcc libc6-dev make cmake pkg-config libjson-c-dev libdeflate-dev libsleef-dev ;;
    package) echo dpkg-dev file ;;
    examples) echo g++ gfortran ;;
    test) echo libcmocka-dev libstb-dev liblapack3 libopenblas0-pthread ;;
    mpi) echo libopenmpi-dev openmpi-bin ;;
    coverage) echo gcovr ;;
    lint) echo clang-format clang-tidy ;;
    fuzz) echo clang libclang-rt-dev llvm ;; # llvm names the lines of a report
    bench) echo g++ ;; # for torch.compile
    text) echo dict-devil ;; # a book in the public domain, for perplexity
    speech) echo espeak-ng ;;
    aarch64) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user ;;
    python) has_python 2>/dev/null || echo python3 python3-venv python3-dev ;;
    *) echo "There is no group of packages called '$1'." >&2 && return 1 ;;
  esac
}

wanted=
for group; do wanted="$wanted $(packages_of "$group")"; done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
  [ -z "${wanted# }" ] ||
    echo "This is not Debian or Ubuntu, so nothing is installed. If the next step fails, install your system's equivalents of:" $wanted >&2
  exit 0
fi

missing=
for package in $wanted; do
  dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
if [ "$(id -u)" -ne 0 ]; then
  command -v sudo >/dev/null || { echo "Please install, as root:$missing" >&2 && exit 1; }
  sudo=sudo
fi
echo "Installing the missing system packages:$missing"
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
