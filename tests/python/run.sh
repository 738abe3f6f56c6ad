#!/usr/bin/env bash
# Runs the Python package's tests against a build. project/packages.sh tests the wheel.
set -euo pipefail
here=$(dirname "$(realpath "$0")") build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

export PATH=$build/bin:$PATH PYTHONPATH=$here/../../python PYTHONDONTWRITEBYTECODE=1
export KCACHE_DIR=$work/cache KCACHE_CONFIG=/dev/null KCACHE_TEST_BUILD=$build
for suite in "$here"/test_*.py; do
    python3 "$suite"
done
