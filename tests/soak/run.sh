#!/usr/bin/env bash
# Runs the soak test in a temporary folder, and then verifies the store.
# Usage: run.sh BUILD KILLS CLIENTS SEED
set -euo pipefail
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PATH=$build/bin:$PATH KCACHE_CONFIG=/dev/null CUDA_CACHE_DISABLE=1
export ASAN_OPTIONS=intercept_tls_get_addr=0
"$build/tests/kcache-soak" "${@:2}"
KCACHE_DIR=cache kcache verify
KCACHE_DIR=cache kcache stop
