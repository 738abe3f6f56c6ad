#!/usr/bin/env bash
# Installs the build, moves the installed tree, and uses it as an application would.
set -euo pipefail
source=$1 build=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export KCACHE_DIR=$work/cache KCACHE_CONFIG=/dev/null

cmake --install "$build" --prefix "$work/first" >/dev/null
if [[ -n ${CI-} ]] || command -v systemd-analyze >/dev/null; then
    echo "The units are clean, and the system's is hardened"
    units=$work/first/lib/systemd
    complaints=$(systemd-analyze verify "$units"/system/* 2>&1)
    complaints+=$(XDG_RUNTIME_DIR=$work systemd-analyze verify --user "$units"/user/* 2>&1)
    echo "${complaints:-no complaints}"
    [[ -z $complaints ]]
    systemd-analyze security --offline=true --threshold=20 "$units/system/kcached.service" | tail -n 1
fi
mv first 'moved tree'
tree="$work/moved tree"
lib=$(dirname "$(find "$tree" -name libkcache.a)")

echo "The shared library finds the daemon beside it, and the static one shares its cache"
PKG_CONFIG_PATH=$lib/pkgconfig pkg-config --cflags --libs kcache |
    xargs cc "$source/examples/demo.c" -Wl,-rpath,"$lib" -o shared
cc "$source/examples/demo.c" -I"$tree/include" "$lib/libkcache.a" -pthread -ldl -o static
./shared "$source/kernels/vector.cu" | grep 'miss: compiled'
pid=$("$tree/bin/kcache" status | sed -n 's/.*pid \([0-9]*\).*/\1/p')
[[ $(readlink "/proc/$pid/exe") == "$tree/bin/kcached" ]]
"$tree/bin/kcache" stop
PATH="$tree/bin:$PATH" ./static "$source/kernels/vector.cu" | grep 'hit: served'
"$tree/bin/kcache" stop

echo "kcache exec finds its hook there"
"$tree/bin/kcache" exec cat /proc/self/maps | grep -F "$lib/libkcache-hook.so" >/dev/null

echo "The header is C99 and C++, and needs no other"
cc -std=c99 -pedantic-errors -fsyntax-only -x c "$tree/include/kcache.h"
c++ -std=c++11 -pedantic-errors -fsyntax-only -x c++ "$tree/include/kcache.h"

echo "The library needs only libc, and both forms export only kcache_ names"
others=$(readelf -d "$lib/libkcache.so" | grep NEEDED | grep -vE 'lib(c|dl|pthread)\.so|ld-linux' || true)
others+=$(nm -D --defined-only "$lib/libkcache.so" | grep -vE ' (kcache_\w+@@)?KCACHE_[0-9.]+$' || true)
others+=$(nm -g --defined-only "$lib/libkcache.a" | grep -E '^[0-9a-f]+ ' | grep -v ' kcache_' || true)
echo "${others:-none other}"
[[ -z $others ]]

echo "Those names are the ones that were released"
diff <(LC_ALL=C sort "$source/tests/formats/symbols" "$source/tests/project/new_symbols") \
    <(nm -D --defined-only "$lib/libkcache.so" | grep -o 'kcache_.*' | LC_ALL=C sort)

echo "A CMake project finds it, and its bundle is rebuilt when a header changes, and only then"
cp -r "$source/examples/consumer" 'a project'
cmake -S 'a project' -B built -DCMAKE_PREFIX_PATH="$tree" >/dev/null
cmake --build built | grep 'wrote 2 entries'
first=$(built/consumer built/kernels.kcache sm_90)
[[ $(cmake --build built) != *wrote* ]]
echo '#define FILLING 102' >'a project/fill.h'
cmake --build built | grep '2 compiled'
"$tree/bin/kcache" clear
[[ $(built/consumer built/kernels.kcache sm_90) != "$first" ]]

if [[ -n ${CI-} || -n ${KCACHE_TEST_FATBIN-} ]]; then
    echo "An embedded fatbin is rebuilt when a header changes, and only then, and needs no kcache"
    export LD_LIBRARY_PATH=$KCACHE_TEST_FATBIN
    cp -r "$source/examples/embedded" 'an app'
    # shellcheck disable=SC2016 # The expression is CMake's.
    echo 'kcache_add_bundle(more MANIFEST m.yaml ARCHS 90 INCLUDE_DIRECTORIES include
        DEFINITIONS "$<TARGET_PROPERTY:embedded,COMPILE_DEFINITIONS>")
        target_compile_definitions(embedded PRIVATE OTHER STEP=3)' >>'an app/CMakeLists.txt'
    echo 'kernels: [fill.cu]' >'an app/m.yaml'
    mkdir 'an app/sub'
    echo 'add_subdirectory(sub)' >>'an app/CMakeLists.txt'
    # shellcheck disable=SC2016 # The expression is CMake's.
    echo 'kcache_embed_fatbin(embedded again SOURCE ../fill.cu ARCHS 90 OPTIONS -I../include
        INCLUDE_DIRECTORIES "a;b" DEFINITIONS "$<$<BOOL:1>:OTHER;STEP=4>")' >'an app/sub/CMakeLists.txt'
    cmake -S 'an app' -B app -DCMAKE_PREFIX_PATH="$tree" >/dev/null
    cmake --build app | grep 'wrote 1 entry'
    first=$(sha256sum app/embedded)
    again=$(sha256sum app/sub/embedded.fatbins/again.fatbin.h)
    [[ $(cmake --build app) != *fill.cu* && $(readelf -d app/embedded) != *kcache* ]]
    echo '#define START 102' >'an app/include/start.h'
    cmake --build app | grep '^compiled.*sm_90'
    [[ $(sha256sum app/embedded) != "$first" ]]
    [[ $(sha256sum app/sub/embedded.fatbins/again.fatbin.h) != "$again" ]]
    if grep -qE '^ok +gpu' <("$tree/bin/kcache" doctor); then
        [[ $(env -i app/embedded) == '102 104' ]]
    fi
fi

echo "The man pages render, and completion knows the commands and their flags"
for page in man1/kcache.1 man3/libkcache.3 man8/kcached.8; do
    [[ -s $tree/share/man/$page ]]
    ! command -v groff >/dev/null || [[ -z $(groff -man -ww -z "$tree/share/man/$page" 2>&1) ]]
done
completions() {
    # shellcheck source=cli/completion.bash
    source "$tree/share/bash-completion/completions/kcache"
    COMP_WORDS=("$tree/bin/kcache" "$@") COMP_CWORD=$#
    _kcache
    echo "${COMPREPLY[*]}"
}
[[ $(completions pre) == prewarm && $(completions prewarm --sh) == '--shard --shared' ]]
[[ $(completions config set max) == max_size && $(completions get -a sm_9) == 'sm_90 sm_90a' ]]
