#!/usr/bin/env bash
# Runs the Julia example as far as it goes without a GPU: up to the bytes for CuModule.
set -euo pipefail
source=$1 build=$2
julia=${KCACHE_TEST_JULIA:-julia}
if ! { command -v "$julia" && command -v nvcc; } && [[ -z ${CI-} ]]; then
    echo "skipped: this needs Julia, which scripts/test --all fetches, and nvcc"
    exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
KCACHE_LIBRARY=$(find "$build" -name libkcache.so.1)
export KCACHE_DIR=$work/cache KCACHE_LIBRARY JULIA_DEPOT_PATH=$work/depot:

nvcc -arch=sm_90 --shared -Xcompiler -fPIC "$source/examples/library/example.cu" -o example.so
run() {
    "$julia" "$source/examples/julia/kcache.jl" "$source/examples/ptx/square.ptx" example.so sm_90
}
cold=$(run)
warm=$(run)
echo "$cold"
[[ $cold == "generating the PTX"$'\n'"$warm" ]]
assembled=$("$build/bin/kcache" ls -a sm_90 default_program | awk 'NR == 2 { print $1 }')
[[ $warm == "square: a cubin of $("$build/bin/kcache" get "$assembled" | wc -c) bytes"$'\n'"_Z14example_kernelPi: a cubin of $("$build/bin/kcache" get example.so | wc -c) bytes" ]]
