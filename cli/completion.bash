# Bash completion for kcache. Commands, flags and settings are read from kcache's own help, so those
# lists are never out of date.
# shellcheck shell=bash

_kcache() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]}
    local program=${COMP_WORDS[0]} words=
    case $COMP_CWORD:$command:$before:$word in
    1:*) words=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p') ;;
    *:-a:* | *:--arch:*) words='native sm_75 sm_80 sm_86 sm_89 sm_90 sm_90a sm_100 sm_120' ;;
    *:--emit:*) words='cubin ptx ltoir sass source log object fatbin depfile stdout' ;;
    *:--compiler:*) words='nvrtc nvcc' ;;
    *:--skip:*) words=$("$program" --help | sed -n 's/^  KCACHE_SKIP .* of //p' | tr , ' ') ;;
    *:--strip:*) words='source ptx logs' ;;
    *:--sort:*) words='used created name arch bytes hits registers stack spills shared' ;;
    *:-*) words=$("$program" help "$command" 2>/dev/null | sed -n 's/^  [-a-zA-Z, ]\{3\} \(--[a-z-]*\).*/\1/p') ;;
    2:remote:*) words='ls gc push' ;;
    2:config:*) words='get set unset' ;;
    3:config:*) words=$("$program" --help | sed -n 's/^  KCACHE_\([A-Z_]*\) .*/\L\1/p') ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _kcache kcache
