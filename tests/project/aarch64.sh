#!/usr/bin/env bash
# Cross-compiles everything for aarch64, and runs under qemu what needs no NVRTC. Usage: aarch64.sh SOURCE
set -euo pipefail
source=$(realpath "$1")
if [[ -z ${KCACHE_TEST_AARCH64-} ]]; then
    echo "skipped: scripts/test --all installs the cross compiler and the libraries"
    [[ -z ${CI-} ]] || exit 1
    exit 77
fi
sysroot=$KCACHE_TEST_AARCH64
work=$(mktemp -d)
trap '[[ -z ${daemon-} ]] || kill "$daemon"; rm -rf "$work"' EXIT
cd "$work"

export PKG_CONFIG_SYSROOT_DIR=$sysroot PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig
export QEMU_LD_PREFIX=$sysroot
cmake -S "$source" -B build -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DCMAKE_SYSROOT="$sysroot" -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
    -DKCACHE_TESTS=ON -DKCACHE_WERROR=ON >log
cmake --build build >log || { grep -v '^\[' log && false; }

echo "The parsers read their corpora, and the unit tests pass"
ctest --test-dir build --output-on-failure -R '^fuzz_|^http$'
# qemu cannot apply a seccomp filter, or run the programs that some tests start.
mapfile -t names < <(sed -n 's/^TEST\(_ROWS\)\?(\(\w\+\).*/\2/p' \
    "$source"/tests/unit/{capacity,parsing,presentation,prewarm_file,stream,wire}.c)
for name in "${names[@]}"; do
    CK_RUN_CASE=$name CK_VERBOSITY=silent qemu-aarch64 build/tests/unit || { echo "$name failed" && false; }
done

echo "The daemon serves a bundle that x86-64 made, by label and by source"
cp -r "$source/tests/formats/1.1" old
export KCACHE_DIR=$work/cache KCACHE_CONFIG=/dev/null KCACHE_NVRTC=none
qemu-aarch64 build/bin/kcached 2>daemon.log &
daemon=$!
until [[ -S cache/socket ]]; do kill -0 $daemon && sleep 0.1; done
export KCACHE_SOCKET=$work/cache/socket KCACHE_SEEDS=$work/old/whole.kcache
qemu-aarch64 build/bin/kcache get @k-1 -a 80 -o by-label.cubin
qemu-aarch64 build/bin/kcache compile old/project/k.cu -Iold/project/include -DN=1 -a 80 -o by-source.cubin
cmp by-label.cubin old/k-1.cubin
cmp by-source.cubin old/k-1.cubin

echo "The store keeps an entry, and the hook loads into a program"
unset KCACHE_NVRTC
for _ in miss hit; do
    qemu-aarch64 -E LD_PRELOAD="$work/build/lib/libkcache-hook.so" build/examples/example_memoize
done
qemu-aarch64 build/bin/kcache stats --json | grep '"hits": 3, .*"compiles": 1,'
