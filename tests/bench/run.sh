#!/usr/bin/env bash
# Runs the benchmark from a finished build. Usage: run.sh BUILD [SECTION...]
set -euo pipefail
here=$(realpath "$(dirname "$0")")
build=$(realpath "$1")
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PATH=$build/bin:$PATH PYTHONPATH=$here/../../python

"$build/tests/kcache-bench" "$here/../../kernels" "$@"
for section in peers values exec tools builds starts fleet; do
    if [[ $# == 0 || " $* " == *" $section "* ]]; then
        python3 "$here/$section.py"
    fi
done
