#!/usr/bin/env bash
# Installs the build, moves the installed tree, and uses it as an application would.
set -euo pipefail
source=$1 build=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export KCACHE_DIR=$work/cache

cmake --install "$build" --prefix "$work/first" >/dev/null
mv first 'moved tree'
tree="$work/moved tree"
lib=$(dirname "$(find "$tree" -name libkcache.a)")

echo "The shared library finds the daemon beside it, and the static one shares its cache"
cc "$source/examples/demo.c" -I"$tree/include" -L"$lib" -Wl,-rpath,"$lib" -lkcache -ldl -o shared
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
others+=$(nm -D --defined-only "$lib/libkcache.so" | grep -vE ' (kcache_\w+@@KCACHE_1|KCACHE_1)$' || true)
others+=$(nm -g --defined-only "$lib/libkcache.a" | grep -E '^[0-9a-f]+ ' | grep -v ' kcache_' || true)
echo "${others:-none other}"
[[ -z $others ]]

echo "The README's example is examples/hello.c"
# shellcheck disable=SC2016 # The backticks are Markdown's.
diff <(sed -n '/^```c$/,/^```$/p' "$source/README.md" | sed '1d;$d') "$source/examples/hello.c"
