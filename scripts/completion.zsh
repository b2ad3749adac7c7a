#compdef heapinspect
# The options come from the program's own help, so they never go stale.

case $words[CURRENT-1] in
-f | --format) compadd pprof text json folded svg html heap firefox ;;
--by) compadd function line library thread ;;
--sample-type) compadd {inuse,alloc,freed,peak}_{space,objects} ;;
-p | --pid) _pids ;;
-d | --dir | --sysroot | --debug-dir) _directories ;;
*)
    if [[ $PREFIX == -* ]]; then
        compadd -- ${(f)"$($words[1] help $words[2] | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')"}
    else
        ((CURRENT == 2)) && compadd report diff trend watch core-handler serve info arenas objects holders leaks types threads
        _files
    fi
    ;;
esac
