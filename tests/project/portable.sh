#!/usr/bin/env bash
# Builds as a user with no root and no development packages, and then uses the tarball and the wheel
# on a system that has only glibc 2.28. It needs root itself, to set those up. Usage: portable.sh SOURCE
set -euo pipefail
source=$(realpath "$1")
if ((EUID != 0)) || [[ -z ${KCACHE_TEST_OLD_SYSTEM-} ]]; then
    echo "skipped: this needs root, and the tools that scripts/test --all installs"
    [[ -z ${CI-} ]] || exit 1
    exit 77
fi
# The folder is removed from outside the mount namespace, where nothing is mounted in it.
if [[ ${2-} != unshared ]]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    unshare --mount "$0" "$source" unshared "$work"
    exit
fi
work=$3
chmod 755 "$work"
cd "$work"
mkdir -p home/kcache empty
git -C "$source" ls-files -z --cached --others --exclude-standard |
    tar -C "$source" --null -T - --ignore-failed-read -c | tar -C home/kcache -x
chown -R nobody home

echo "The README's first command works with no root, no apt and no development packages"
for folder in /usr/include /usr/share/pkgconfig /usr/lib/*/pkgconfig /var/lib/dpkg; do
    mount --bind empty "$folder"
done
as_user() {
    setpriv --reuid nobody --regid nogroup --clear-groups env -C home/kcache -u CI HOME="$work/home" \
        PATH="$(dirname "$(command -v micromamba)"):/usr/bin:/bin" "$@"
}
as_user scripts/demo | tee log
grep -q 'from conda-forge' log
grep -q 'hit: served' log

echo "That user builds the packages"
as_user scripts/package
mkdir -p old/{usr/bin,tmp,proc,dev,etc,tarball,wheel}
tar -C old/tarball --strip-components 1 -xf home/kcache/build-package/dist/*.tar.gz
cp home/kcache/build-package/dist/*.whl "$source"/{kernels/saxpy.cu,tests/frameworks/triton_kernels.py} old/tmp
"$KCACHE_TEST_OLD_SYSTEM/bin/auditwheel" show old/tmp/*-manylinux_2_28_*.whl | tr '\n' ' ' |
    grep -E 'consistent with +the +following +platform +tag: +"manylinux_2_(17|2[0-8])_'

echo "What goes into a host program needs only the C library, and has no search path"
others=$(readelf -d old/tarball/lib/*.so | grep -E 'NEEDED|PATH' | grep -vE 'lib(c|dl|pthread)\.so|ld-linux' || true)
echo "${others:-none other}"
[[ -z $others && -s old/tarball/lib/kcache/licenses/openssl/SUMMARY ]]

# conda-forge's programs run on glibc 2.28, so they stand in for that system's shell, gcc and Python.
tools=home/kcache/.deps/build
cp -a "$tools"/*-conda-linux-gnu/sysroot/lib64 old
cp -L "$tools"/lib/lib{stdc++.so.6,gcc_s.so.1} old/lib64
ln -s lib64 old/lib
ln -s usr/bin old/bin
ln -s "$KCACHE_TEST_OLD_SYSTEM"/bin/{bash,env} old/usr/bin
ln -s bash old/usr/bin/sh
deps=$(dirname "$KCACHE_TEST_OLD_SYSTEM")
for folder in "$deps" "$work/$tools" /proc /dev; do
    mkdir -p "old$folder"
    mount --rbind "$folder" "old$folder"
done
env -i "$(command -v chroot)" old /usr/bin/env -C /tmp HOME=/tmp KCACHE_NVRTC="$deps/cuda-12.9" \
    PATH="$(dirname "$KCACHE_TEST_NVCC"):$KCACHE_TEST_TRITON/bin:$KCACHE_TEST_OLD_SYSTEM/bin:$work/$tools/bin" \
    bash -euo pipefail <<'OLD'
python3 -c 'import os; print(os.confstr("CS_GNU_LIBC_VERSION"))' | grep -x 'glibc 2.28'
python3 -m venv /wheel
/wheel/bin/pip install --quiet --no-index ./*.whl
for kind in tarball wheel; do
    echo "The $kind compiles, hits, and caches NVRTC, nvcc and Triton under kcache exec"
    export KCACHE_DIR=/tmp/cache-$kind
    for counts in '0 +1 ' '1 +0 '; do
        "/$kind/bin/kcache" compile saxpy.cu -a sm_90 | grep "^$([[ $counts == 0* ]] && echo compiled || echo hit)"
        TRITON_CACHE_DIR=$(mktemp -d) "/$kind/bin/kcache" exec --summary python3 -c '
import ctypes, os, subprocess, triton_kernels
nvrtc, program = ctypes.CDLL(os.environ["KCACHE_NVRTC"] + "/lib/libnvrtc.so.12"), ctypes.c_void_p()
nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void k() {}", None, 0, None, None)
assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
subprocess.run(["nvcc", "-cubin", "-arch=sm_90", "saxpy.cu"], check=True)
triton_kernels.build()' 2>&1 | tee summary
        [[ $(grep -cE "(nvrtc|nvcc|triton) +$counts" -i summary) == 3 ]]
    done
    KCACHE_REMOTE=s3://bucket AWS_ENDPOINT_URL=http://127.0.0.1:1 AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b \
        "/$kind/bin/kcache" why saxpy.cu -a sm_80 | grep 'cannot reach s3://bucket'
    "/$kind/bin/kcache" stop
done
echo "The trace library calls the current version of each function that it replaces"
cat >versions.c <<'SOURCE'
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
int main(int count, char **words)
{
    pid_t child; /* Only the old versions run a file that is not a program, or refuse NULL. */
    return !realpath("/tmp", NULL) || posix_spawn(&child, words[1], 0, 0, words, 0) != ENOEXEC ||
           posix_spawnp(&child, words[1], 0, 0, words, 0) != ENOEXEC;
}
SOURCE
echo : >script && chmod +x script
gcc versions.c -o versions
LD_PRELOAD=/tarball/lib/libkcache-trace.so ./versions ./script
/wheel/bin/python -c 'import kcache; print(kcache.compile(path="saxpy.cu", arch=90).outcome)' | grep -x hit
OLD
