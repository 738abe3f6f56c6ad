#!/usr/bin/env bash
# Runs the examples of docs/recipes.md on a GPU, and checks what they print.
set -euo pipefail
source=$(realpath "$1") build=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export KCACHE_DIR=$work/cache PATH=$build/bin:$PATH PYTHONPATH=$source/client/python:${PYTHONPATH-}
examples=$source/examples

if ! grep -qE '^ok +gpu' <(kcache doctor) || [[ ! -x $build/examples/ptx ]] || ! command -v nvcc; then
    echo "skipped: this needs a GPU and nvcc"
    exit 77
fi

# expect TEXT COMMAND...
expect() {
    echo "${*:2}"
    local printed
    printed=$("${@:2}")
    diff <(printf '%b\n' "$1") - <<<"$printed"
}

expect 'assembled square-v1\n1 4 9 16' "$build/examples/ptx" "$examples/ptx/square.ptx"
expect 'fetched square-v1\n1 4 9 16' "$build/examples/ptx" "no such file"

for flags in -arch=native -arch=compute_75 '-arch=native -rdc=true'; do
    # shellcheck disable=SC2086 # The flags are several words.
    nvcc $flags --shared -Xcompiler -fPIC "$source/kernels/saxpy.cu" "$examples/library/example.cu" -o example.so
    expect '1 2 3 7' "$build/examples/library" example.so
done

expect '2 4 6 8\n1 2 6 24' "$build/examples/plugins" "$examples"/plugins/{apply,double,factorial}.cu

key=$(kcache compile "$source/kernels/half.cu" --json | sed 's/.*"key": "\(\w*\)".*/\1/;q')
expect "$key 1 2.5 4 5.5" "$build/examples/production" "$source/kernels/half.cu"

if python3 -c 'import pycuda.driver' 2>/dev/null; then
    expect "$key 1 2.5 4 5.5" python3 "$examples/half/with_pycuda.py"
else
    echo "skipped PyCUDA's side: it is not installed"
fi
if python3 -c 'import cupy' 2>/dev/null; then
    expect 'both are right\nboth are right\nboth are right' python3 "$examples/cupy/vectors.py"
else
    echo "skipped CuPy's recipe: it is not installed"
fi
