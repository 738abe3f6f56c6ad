#!/usr/bin/env bash
# Runs the examples of docs/recipes.md on a GPU, and checks what they print.
# Usage: recipes.sh SOURCE BUILD c|pycuda|cupy
set -euo pipefail
source=$(realpath "$1") build=$(realpath "$2") part=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export KCACHE_DIR=$work/cache PATH=$build/bin:$PATH PYTHONPATH=$source/python:${PYTHONPATH-}
examples=$source/examples

if ! grep -qE '^ok +gpu' <(kcache doctor) || [[ ! -x $build/examples/ptx ]] || ! command -v nvcc; then
    echo "skipped: this needs a GPU and nvcc"
    exit 77
fi

# Usage: expect TEXT COMMAND...
# Fails unless COMMAND prints exactly TEXT.
expect() {
    echo "${*:2}"
    local printed
    printed=$("${@:2}")
    diff <(printf '%b\n' "$1") - <<<"$printed"
}

half_key() {
    kcache compile "$source/kernels/half.cu" --json | sed 's/.*"key": "\(\w*\)".*/\1/;q'
}

if [[ $part != c ]] && ! python3 -c "import $part" 2>/dev/null; then
    echo "skipped: $part is not installed"
    exit 77
elif [[ $part == pycuda ]]; then
    expect "$(half_key) 1 2.5 4 5.5" python3 "$examples/half/with_pycuda.py"
    exit
elif [[ $part == cupy ]]; then
    expect 'both are right\nboth are right\nboth are right' python3 "$examples/cupy/vectors.py"
    exit
fi

expect 'assembled square-v1\n1 4 9 16' "$build/examples/ptx" "$examples/ptx/square.ptx"
expect 'fetched square-v1\n1 4 9 16' "$build/examples/ptx" "no such file"

for flags in -arch=native -arch=compute_75 '-arch=native -rdc=true'; do
    # shellcheck disable=SC2086 # The flags are several words.
    nvcc $flags --shared -Xcompiler -fPIC "$source/kernels/saxpy.cu" "$examples/library/example.cu" -o example.so
    expect '1 2 3 7' "$build/examples/library" example.so
done

expect '2 4 6 8\n1 2 6 24' "$build/examples/plugins" "$examples"/plugins/{apply,double,factorial}.cu

expect "$(half_key) 1 2.5 4 5.5" "$build/examples/production" "$source/kernels/half.cu"

expect 124 "$build/examples/scale"
if kcache compile "$examples/tma/tma.cu"; then # It needs sm_90 or later.
    expect '2064 3039' "$build/examples/tma" "$examples/tma/tma.cu"
fi

echo "The tuning walkthrough drops variants, times the rest, and labels the winner"
kcache prewarm "$examples/tuning/variants.yaml" -a native
"$build/examples/tune" "$examples/tuning/gemm.cu" | tee tuned
grep -q spills tuned
winner=$(sort -t : -k 2 -n <(grep ' us' tuned) | sed 's/TILE=\(.*\) WORK=\([0-9]*\).*/gemm-\1-\2/;q')
kcache ls --label gemm | grep "@$winner"
