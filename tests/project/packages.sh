#!/usr/bin/env bash
# Tests each kind of package that is built for this machine. Each must compile a kernel and then hit,
# after the source tree and the build tree have been deleted. portable.sh tests the others.
set -euo pipefail
source=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export KCACHE_CONFIG=/dev/null PIP_NO_INDEX=1 PIP_DISABLE_PIP_VERSION_CHECK=1
unset KCACHE_LIBRARY PYTHONPATH
python=/usr/bin/python3

# The four builds below test the packaging, so they need not be optimised.
export CMAKE_TOOLCHAIN_FILE=$work/quick.cmake
printf 'set(CMAKE_C_FLAGS_%s -O0 CACHE STRING "")\n' RELEASE RELWITHDEBINFO >"$CMAKE_TOOLCHAIN_FILE"

quietly() {
    "$@" >"$work/log" 2>&1 || { tail -n 40 "$work/log" && false; }
}

# Usage: compiles_and_hits NAME KCACHE
# Checks that the command KCACHE compiles and then hits, with the daemon that is under $work/NAME.
compiles_and_hits() {
    echo "$1"
    export KCACHE_DIR=$work/cache-$1
    "$2" compile saxpy.cu -a sm_90 | grep '^compiled'
    "$2" compile saxpy.cu -a sm_90 | grep '^hit'
    readlink "/proc/$("$2" status | sed -n 's/.*pid \([0-9]*\).*/\1/p')/exe" | grep "^$work/$1/"
    "$2" exec cat /proc/self/maps | grep -F libkcache-hook.so >/dev/null
    for outcome in compiled hit; do
        "$2" compile saxpy.cu -a sm_90 --compiler nvcc | grep "^$outcome"
    done
    for counts in '0 +1 ' '1 +0 '; do
        PATH=$KCACHE_TEST_TRITON/bin:$PATH TRITON_CACHE_DIR=$(mktemp -d -p "$work") "$2" exec --summary \
            python3 -c 'import triton_kernels; triton_kernels.build()' 2>&1 | grep -E "triton +$counts"
    done
}

# Usage: starts_warm KCACHE
# Checks that torch.compile hits in a new TMPDIR. All packages share the store that the first one fills.
starts_warm() {
    local program='import torch; torch.compile(lambda x: x * 2 + 1)(torch.ones(3))' runs=warm
    [[ -d $work/cache-torch ]] || runs='cold warm'
    for _ in $runs; do
        KCACHE_DIR=$work/cache-torch TMPDIR=$(mktemp -d -p "$work") PATH=$KCACHE_TEST_TORCH/bin:$PATH \
            "$1" exec --summary python3 -c "$program" 2>"$work/summary"
        KCACHE_DIR=$work/cache-torch "$1" stop
    done
    grep -E 'inductor-graph +1 +0 ' "$work/summary"
}

mkdir repository
git -C "$source" ls-files -z --cached --others --exclude-standard |
    tar -C "$source" --null -T - --ignore-failed-read -c | tar -C repository -x
git -C repository init -q -b main
git -C repository add -A
git -C repository -c user.name=test -c user.email=test@localhost commit -qm test
cp -r repository/kernels/saxpy.cu repository/examples/consumer repository/tests/frameworks/triton_kernels.py .

quietly cmake -S repository -B build
quietly cmake --build build -j "$(nproc)"
quietly cpack --config build/CPackConfig.cmake -B packages
rm -r build packages/_CPack_Packages

sdist=$(cd repository/python/packaging && $python -Bc "import backend; print(backend.build_sdist('$work'))")
quietly $python -m venv wheel
quietly wheel/bin/pip wheel --no-cache-dir -w packages "$sdist"
quietly $python -m venv --without-pip git
quietly wheel/bin/pip --python git/bin/python install --no-cache-dir "git+file://$work/repository"
quietly cmake -S consumer -B fetched -DKCACHE_URL="file://$work/repository"
KCACHE_DIR=$work/cache-build quietly cmake --build fetched -j "$(nproc)"
rm -rf repository fetched/_deps/kcache-src

dpkg-deb -x packages/kcache_*.deb deb
compiles_and_hits deb deb/usr/bin/kcache
grep -x 'ExecStart=/usr/bin/kcached --system' deb/usr/lib/systemd/system/kcached.service
dpkg-deb -f packages/kcache_*.deb Depends | grep 'libsqlite3-0.*libuv1'

quietly wheel/bin/pip install packages/kcache-*.whl
for kind in wheel git; do
    compiles_and_hits $kind $kind/bin/kcache
    $kind/bin/kcache stop
    starts_warm $kind/bin/kcache
    PATH=/usr/bin:/bin $kind/bin/python -c 'import kcache; print(kcache.compile(path="saxpy.cu", arch=90).outcome)' | grep -x hit
done

echo "The wheel finds NVIDIA's beside it, and no package holds anything of theirs"
library=$(wheel/bin/kcache doctor | sed -n 's/^ok  *nvrtc .* at \(.*\), from.*/\1/p')
site=$(echo wheel/lib/python3*/site-packages)
mkdir -p "$site/nvidia/cu13/lib"
ln -s "$(dirname "$library")"/libnvrtc* "$site/nvidia/cu13/lib"
env -i "KCACHE_DIR=$KCACHE_DIR" wheel/bin/kcache doctor | grep 'from a Python wheel'
grep -x 'Requires-Dist: nvidia-cuda-nvrtc-cu12; extra == "cu12"' "$site"/kcache-*.dist-info/METADATA
[[ -z $(find deb "$site/kcache" -iname '*nv*' ! -name kcache-nvcc ! -name nvcc.md -type f) ]]

compiles_and_hits fetched fetched/_deps/kcache-build/bin/kcache
KCACHE_NVRTC=none fetched/consumer fetched/kernels.kcache sm_90 | grep 'for sm_90'
fetched/_deps/kcache-build/bin/kcache stop
