/* The kinds of line in jemalloc's heap_v2 text, and in the older text of gperftools and Go. */
#pragma once

#include "base/mappings.h"

#define ALL_THREADS UINT64_MAX

enum line_kind {
    LINE_OTHER,
    LINE_SYMBOLS,       /* --- symbol */
    LINE_HEADER,        /* heap_v2/524288 */
    LINE_LEGACY_HEADER, /* heap profile: 1: 8 [1: 8] @ heapprofile */
    LINE_COUNTS,        /* t1: 1: 8 [0: 0] */
    LINE_STACK,         /* @ 0x1 0x2 */
    LINE_LEGACY_ROW,    /* 1: 8 [1: 8] @ 0x1 0x2 */
    LINE_COMMENT,       /* # 0x1 main.main+0x10 main.go:20 */
    LINE_ASIDE,         /* f: 900 1000, which adds nothing to the counts */
    LINE_MAPS_FOLLOW,
    LINE_MAPPING,
    LINE_ELLIPSIS, /* where someone has shortened it */
};

/* Live objects and bytes, then the cumulative pair. */
struct row {
    uint64_t thread, counts[4];
};

struct heap_line {
    enum line_kind kind;
    struct row row;
    uint64_t period;
    const char *rest; /* the addresses, a thread's name, or the whole of a comment or a mapping */
};

/* With `has_prefix`, the line may start anywhere in the first few hundred bytes of the text. */
struct heap_line heap_line_parse(const char *text, bool has_prefix);

const char *skip_space(const char *text);
/* Steps over a hexadecimal number and the space after it. */
bool take_address(const char **text, uint64_t *address);
/* jeprof tells functions of one name apart as name<0000000000002a60>. */
size_t length_without_address(const char *start, const char *end);
/* Takes a line of /proc/PID/maps, or "START-END: PATH". */
bool heap_line_add_mapping(struct mappings *mappings, const char *text);
