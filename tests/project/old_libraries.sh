#!/usr/bin/env bash
# Runs tests with the oldest SQLite and libcurl that kcache supports, and checks that older ones are
# named and do no harm. Usage: old_libraries.sh SOURCE BUILD
set -euo pipefail
source=$(realpath "$1") build=$(realpath "$2")
if [[ -z ${KCACHE_TEST_OLD_LIBRARIES-} ]]; then
    echo "skipped: scripts/test --all installs the old libraries"
    [[ -z ${CI-} ]] || exit 1
    exit 77
fi
IFS=: read -r oldest too_old <<<"$KCACHE_TEST_OLD_LIBRARIES"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export KCACHE_DIR=$work/cache KCACHE_CONFIG=/dev/null PATH=$build/bin:$PATH

# Usage: libraries_use ENVIRONMENT FOLDER LIBRARY...
# Puts only these libraries of the environment, and what they need, on the search path.
libraries_use() {
    local name
    mkdir "$2"
    for name in "${@:3}"; do
        ln -s "$1/lib/$name" "$2"
        ldd "$1/lib/$name" | awk -v prefix="$1/" 'index($3, prefix) == 1 { print $3 }' | xargs -r ln -sf -t "$2"
    done
    export LD_LIBRARY_PATH=$work/$2
}

echo "A library that is too old is named by doctor and the log, and the store is left as it was"
kcache compile "$source/kernels/saxpy.cu" -a 90
kcache stop
before=$(sha256sum cache/store.db)
(
    libraries_use "$too_old" old-sqlite libsqlite3.so.0
    ! kcache doctor >report || exit 1
    grep 'SQLite is 3.32.* needs 3.34' report
    ! KCACHE_LOG=log kcache compile "$source/kernels/saxpy.cu" -a 80 || exit 1
    grep 'SQLite is 3.32' log
)
[[ $(sha256sum cache/store.db) == "$before" && -z $(find cache -name 'damaged*') ]]
(
    libraries_use "$too_old" old-curl libcurl.so.4
    ! KCACHE_REMOTE=http://127.0.0.1:1 kcache doctor >report || exit 1
    grep 'libcurl is 7.71.* needs 7.76' report
    kcache stop
)

echo "The store and the remote work with SQLite 3.34 and libcurl 7.76"
libraries_use "$oldest" oldest libsqlite3.so.0 libcurl.so.4
KCACHE_REMOTE=http://127.0.0.1:1 kcache why "$source/kernels/saxpy.cu" -a 80
pid=$(kcache status | sed -n 's/.*pid \([0-9]*\).*/\1/p')
maps=$(for each in $pid $(cat "/proc/$pid"/task/*/children); do cat "/proc/$each/maps"; done)
oldest=$(realpath "$oldest")
[[ $maps == *"$oldest"/lib/libsqlite3* && $maps == *"$oldest"/lib/libcurl* ]]
kcache stop
for suite in store labels bundles damage formats servers; do
    "$build/tests/$suite" || failed=1
done
[[ -z ${failed-} ]]
