#!/bin/bash
# Usage: test_packaging.sh PACKAGE.deb
# The slow ways to get Wick: the .deb, unpacked, and FetchContent, which builds the library again.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
package=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "Failed: $BASH_COMMAND" >&2' ERR
cd "$scratch"
cp "$root/examples/run_model.c" "$root/examples/digits/digits.pt2" .

recognizes_a_one() { "$1" | grep -E '^1: (0\.9|1\.0)' >/dev/null; }

dpkg-deb --field "$package" Depends | grep libsleef >/dev/null
test -z "$(dpkg-deb --field "$package" Depends | grep mpi)"
dpkg-deb --extract "$package" unpacked
unpacked/usr/bin/wick run digits.pt2 >/dev/null
libraries=$(dirname "$(find "$PWD/unpacked" -name libwick.so)")
cc run_model.c $(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs wick)
LD_LIBRARY_PATH=$libraries recognizes_a_one ./a.out
echo "The .deb works."

cat >>run_model.c <<'END'
#include <wick/ops.h>
#if defined(WK_VERSION) || defined(__OPTIMIZE__) || __has_include("base/common.h")
#error "Wick's own settings have reached its user"
#endif
END
cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.18)
project(user C)
include(FetchContent)
FetchContent_Declare(wick SOURCE_DIR "$root")
FetchContent_MakeAvailable(wick)
foreach(kind wick static)
  add_executable(with_\${kind} run_model.c)
  target_link_libraries(with_\${kind} PRIVATE wick::\${kind})
endforeach()
if(CMAKE_BUILD_TYPE OR CMAKE_C_STANDARD OR TARGET bench_limits OR TARGET run_model)
  message(FATAL_ERROR "Wick's own settings or targets have reached its user")
endif()
END
unset MAKEFLAGS MAKELEVEL
cmake -S . -B build >/dev/null
cmake --build build --parallel "${JOBS:-$(nproc)}" >/dev/null
recognizes_a_one build/with_wick
recognizes_a_one build/with_static
cmake --install build --prefix installed >/dev/null
test ! -e installed
test -z "$(find build -name compile_commands.json -o -name 'CPack*' -o -name wick -type f)"
echo "FetchContent works."
