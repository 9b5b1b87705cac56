#!/bin/sh
# Builds a wheel of this checkout. Then installs that, and the last commit by its git+file:// URL,
# each in a fresh virtual environment outside the checkout, and runs a model and the command there.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
folder=$(mktemp -d)
trap 'rm -rf "$folder" "$checkout/build-wheel"' EXIT
cd "$folder"
unset PYTHONPATH

# The compiler's usual name, and relative paths, let ccache serve both builds if it is there.
export CC="${CC:-cc}" SKBUILD_BUILD_DIR=build-wheel PIP_DISABLE_PIP_VERSION_CHECK=1
if command -v ccache >/dev/null; then
  export CMAKE_C_COMPILER_LAUNCHER=ccache CCACHE_NOHASHDIR=1
  export CCACHE_BASEDIR="${CCACHE_BASEDIR:-$(dirname "$folder")}"
fi

try() {
  rm -rf environment
  "$python" -m venv environment
  environment/bin/pip install --quiet --no-compile "$1"
  environment/bin/python -I "$checkout/tests/python/installed.py" "$checkout/tests/fixtures"
  environment/bin/wick run "$checkout/tests/fixtures/accumulator.pt2" >/dev/null
  echo "$1 works"
}

"$python" -m pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"
try wheels/wick_runtime-*-cp311-abi3-*.whl
try "git+file://$checkout"
