# shellcheck shell=bash
# Completion for heapinspect. The options come from the program's own help, so they never go stale.

_heapinspect() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words="" files=()
    local commands="report diff trend watch core-handler serve info arenas objects holders leaks types threads"
    case $previous in
    -f | --format) words="pprof text json folded svg html heap firefox" ;;
    --by) words="function line library thread" ;;
    --sample-type) words=$(echo {inuse,alloc,freed,peak}_{space,objects}) ;;
    -p | --pid) words=$(cd /proc && echo [0-9]*) ;;
    *)
        if [[ $word == -* ]]; then
            words=$("${COMP_WORDS[0]}" help "${COMP_WORDS[1]}" |
                sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
        elif ((COMP_CWORD == 1)); then
            words=$commands
            mapfile -t files < <(compgen -f -- "$word")
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
    COMPREPLY+=("${files[@]}")
}

complete -o default -o filenames -F _heapinspect heapinspect
