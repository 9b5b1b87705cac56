#!/bin/sh
# Usage: build.sh FOLDER [-DOPTION=VALUE...] [TARGET...]
# Configures FOLDER with those options and $CMAKE_OPTIONS, then builds the targets, if any.
set -eu
folder=$1
shift

for tool in cmake "${CC:-cc}"; do
  command -v "${tool%% *}" >/dev/null && continue
  echo "$tool is missing. On Debian or Ubuntu, 'tools/system_packages.sh build' installs what Wick needs." >&2
  exit 1
done

# Leaves the options in "$@", where their spaces are safe.
targets=
for argument; do
  shift
  case $argument in
    -D*) set -- "$@" "$argument" ;;
    *) targets="$targets $argument" ;;
  esac
done

# A folder keeps the generator that made it.
if [ ! -f "$folder/CMakeCache.txt" ] && [ -z "${CMAKE_GENERATOR:-}" ] && command -v ninja >/dev/null; then
  set -- "$@" -G Ninja
fi
# Every time, so that it finds what has been installed since, such as Python's headers or MPI.
cmake -S . -B "$folder" --log-level=WARNING ${CMAKE_OPTIONS:-} "$@" >/dev/null

# An outer make's flags would fight with the generated one's.
unset MAKEFLAGS MAKELEVEL
[ -z "$targets" ] || cmake --build "$folder" --parallel "${JOBS:-$(nproc)}" --target $targets
