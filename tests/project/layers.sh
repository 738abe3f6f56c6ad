#!/usr/bin/env bash
# Holds the code to the table in docs/architecture.md of what each folder may include.
set -euo pipefail
cd "$1"

declare -A allowed
while IFS='|' read -r _ folder _ list _; do
    allowed[${folder//[\` ]/}]=${list//[\`,]/}
done < <(grep -E '^\| .(proto|client|daemon)/' docs/architecture.md)

failures=0
while IFS=: read -r file line; do
    header=${line#*\"}
    from=$(dirname "$file")/
    to=$(dirname "${header%\"}")/
    if [[ $to != "$from" && " ${allowed[$from]-} " != *" $to "* ]]; then
        echo "$file may not include from $to"
        failures=$((failures + 1))
    fi
done < <(grep -r --include='*.[ch]' --exclude-dir=headers '^#include ".*/' proto client daemon)

echo "${#allowed[@]} folders, $failures forbidden includes"
((failures == 0 && ${#allowed[@]} > 0))
