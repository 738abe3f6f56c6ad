#!/usr/bin/env bash
# Installs the Python package with pip, and runs its tests against a build.
set -euo pipefail
here=$(dirname "$(realpath "$0")") build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Whichever Python is first on PATH may have CuPy and PyTorch. Debian's has what pip needs.
builder=python3
python3 -c 'import setuptools, wheel' 2>/dev/null || builder=/usr/bin/python3
cp -r "$here/../../client/python" "$work/package"
"$builder" -m pip install --quiet --no-index --no-build-isolation --target "$work/site" "$work/package"

export PATH=$build/bin:$PATH PYTHONPATH=$work/site PYTHONDONTWRITEBYTECODE=1
export KCACHE_DIR=$work/cache KCACHE_TEST_BUILD=$build
for suite in "$here"/test_*.py; do
    python3 "$suite"
done
