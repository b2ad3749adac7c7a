/* What a note is about. Code decides by these and never by a note's words. Stored profiles and JSON
 * hold the names, so a name never changes. The first of each level is for a note of unknown origin.
 */
#pragma once

// clang-format off
#define NOTE_CODES(X) \
    X(COMMENT, FACT, "comment") \
    X(PROCESS, FACT, "process") \
    X(SOURCE, FACT, "source") \
    X(DIED, FACT, "died") \
    X(CAUSE, FACT, "cause") \
    X(BEFORE, FACT, "before") \
    X(AFTER, FACT, "after") \
    X(COVERAGE, FACT, "coverage") \
    X(UNCUT, FACT, "uncut") \
    X(CENSUS, FACT, "census") \
    X(FOCUS, FACT, "focus") \
    X(RESET, FACT, "reset") \
    X(HEAP_TOTAL, FACT, "heap_total") \
    X(THINNED, FACT, "thinned") \
    X(DETAIL, FACT, "detail") \
    X(HOLDERS, FACT, "holders") \
    X(LEAKS, FACT, "leaks") \
    X(TYPES, FACT, "types") \
    X(ALLOCATORS, FACT, "allocators") \
    X(NEARLY_WHOLE, FACT, "nearly_whole") \
    X(LAST_SEEN, FACT, "last_seen") \
    X(CONCLUSION, FACT, "conclusion") \
    X(JIT_CODE, FACT, "jit_code") \
    X(FOR_MACHINES, FACT, "for_machines") \
    X(WARNING, WARNING, "warning") \
    X(NO_FILE_LIST, WARNING, "no_file_list") \
    X(OVERCOUNT, WARNING, "overcount") \
    X(SAMPLING_PAUSED, WARNING, "sampling_paused") \
    X(SAMPLING_LATE, WARNING, "sampling_late") \
    X(NOTHING_SAMPLED, WARNING, "nothing_sampled") \
    X(HEAP_LEFT_OUT, WARNING, "heap_left_out") \
    X(LOW_COVERAGE, WARNING, "low_coverage") \
    X(STACKS_TRUNCATED, WARNING, "stacks_truncated") \
    X(UNKNOWN_CODE, WARNING, "unknown_code") \
    X(NOTHING_IN_FOCUS, WARNING, "nothing_in_focus") \
    X(THREADS_INACTIVE, WARNING, "threads_inactive") \
    X(MOSTLY_ELSEWHERE, WARNING, "mostly_elsewhere") \
    X(STALE_CODE, WARNING, "stale_code") \
    X(NOTHING_SKIPPED, WARNING, "nothing_skipped") \
    X(CENSUS_INSTEAD, WARNING, "census_instead") \
    X(HOLDERS_INSTEAD, WARNING, "holders_instead") \
    X(KINDS_DIFFER, WARNING, "kinds_differ") \
    X(SEVERAL_PROCESSES, WARNING, "several_processes") \
    X(PASSED_OVER, WARNING, "passed_over") \
    X(APPROXIMATE, WARNING, "approximate") \
    X(LEAKS_UNPROVED, WARNING, "leaks_unproved") \
    X(SITES_UNKNOWN, WARNING, "sites_unknown") \
    X(STACK_UNFINISHED, WARNING, "stack_unfinished") \
    X(STACK_GUESSED, WARNING, "stack_guessed") \
    X(TYPE_UNUSED, WARNING, "type_unused") \
    X(RUNTIME_UNREAD, WARNING, "runtime_unread") \
    X(TYPES_CUT, WARNING, "types_cut") \
    X(NO_FRAMES, WARNING, "no_frames") \
    X(NO_CALLERS, WARNING, "no_callers") \
    X(UNIT_ASSUMED, WARNING, "unit_assumed") \
    X(FRAMES_KEPT, WARNING, "frames_kept") \
    X(SEVERAL_DUMPS, WARNING, "several_dumps") \
    X(NO_MAPPINGS, WARNING, "no_mappings") \
    X(SYMBOLS, SYMBOLS, "symbols") \
    X(NO_DEBUGINFOD, SYMBOLS, "no_debuginfod") \
    X(BINARY_MISSING, SYMBOLS, "binary_missing") \
    X(BINARY_REFUSED, SYMBOLS, "binary_refused") \
    X(BINARY_UNVERIFIED, SYMBOLS, "binary_unverified") \
    X(DWARF_UNUSABLE, SYMBOLS, "dwarf_unusable") \
    X(ADDRESSES_UNNAMED, SYMBOLS, "addresses_unnamed") \
    X(PARTIAL, PARTIAL, "partial") \
    X(INPUT_CUT, PARTIAL, "input_cut") \
    X(READ_ERROR, PARTIAL, "read_error") \
    X(OVER_LIMIT, PARTIAL, "over_limit") \
    X(RECORDS_LOST, PARTIAL, "records_lost") \
    X(TABLES_DAMAGED, PARTIAL, "tables_damaged") \
    X(TABLES_IN_FLUX, PARTIAL, "tables_in_flux") \
    X(PERIOD_UNKNOWN, PARTIAL, "period_unknown") \
    X(HEAP_UNREADABLE, PARTIAL, "heap_unreadable") \
    X(ARENAS_UNREADABLE, PARTIAL, "arenas_unreadable") \
    X(EXTENTS_LOST, PARTIAL, "extents_lost") \
    X(UNRECONCILED, PARTIAL, "unreconciled") \
    X(CACHES_UNREADABLE, PARTIAL, "caches_unreadable") \
    X(CHUNKS_DAMAGED, PARTIAL, "chunks_damaged") \
    X(HUGE_PAGES, PARTIAL, "huge_pages") \
    X(OBJECTS_DISAGREE, PARTIAL, "objects_disagree") \
    X(ROOTS_MISSING, PARTIAL, "roots_missing") \
    X(OBJECTS_MISSING, PARTIAL, "objects_missing") \
    X(GRAPH_LEFT_OUT, PARTIAL, "graph_left_out") \
    X(LEAKS_IN_DOUBT, PARTIAL, "leaks_in_doubt") \
    X(MEMORY_REAPED, PARTIAL, "memory_reaped")
// clang-format on
