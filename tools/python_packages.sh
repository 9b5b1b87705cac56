#!/bin/sh
# Usage: python_packages.sh VENV REQUIREMENTS...
# Makes the virtual environment if need be, and installs the files that changed since last time.
set -eu
venv=$1
shift

if [ ! -x "$venv/bin/pip" ]; then
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    { echo "Python 3.11 or later is needed. PYTHON=... names an environment of your own." >&2 && exit 1; }
  echo "Making a virtual environment in $venv"
  python3 -m venv "$venv"
fi

for file; do
  installed=$venv/installed/$file
  cmp -s "$file" "$installed" && continue
  echo "Installing $file into $venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$file"
  install -D -m 644 "$file" "$installed"
done
