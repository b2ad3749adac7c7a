/* The kinds of line in jemalloc's heap_v2 text, and in the older text of gperftools and Go. */
#pragma once

#include "base/mappings.h"

#define ALL_THREADS UINT64_MAX

enum line_kind {
    LINE_OTHER,         /* must stay 0, since a kind is tested for truth */
    LINE_SYMBOLS,       /* --- symbol */
    LINE_HEADER,        /* heap_v2/524288 */
    LINE_LEGACY_HEADER, /* heap profile: 1: 8 [1: 8] @ heapprofile */
    LINE_COUNTS,        /* t1: 1: 8 [0: 0] */
    LINE_STACK,         /* @ 0x1 0x2 */
    LINE_LEGACY_ROW,    /* 1: 8 [1: 8] @ 0x1 0x2 */
    LINE_COMMENT,       /* # 0x1 main.main+0x10 main.go:20 */
    LINE_ASIDE,         /* f: 900 1000, which adds nothing to the counts */
    LINE_MAPS_FOLLOW,   /* MAPPED_LIBRARIES: */
    LINE_MAPPING,       /* 400000-402000 r-xp 00000000 08:01 11 /app */
    LINE_ELLIPSIS,      /* [...], where someone has shortened the dump */
};

/* The numbers of one line, as they are written. */
struct row {
    uint64_t thread;    /* jemalloc's thr_uid, or ALL_THREADS */
    uint64_t counts[4]; /* live objects, live bytes, cumulative objects, cumulative bytes */
};

/* A line that was parsed. Only the fields that its kind has are meaningful. */
struct heap_line {
    enum line_kind kind;
    struct row row;
    uint64_t period; /* of a header: the mean number of bytes between samples */
    /* Points into the line, at a stack's addresses, a thread's name, a comment or a mapping. */
    const char *rest;
};

/* Classifies one line. With `has_prefix`, the dump's own text may start at any word in the first
 * 512 bytes, as it does in a log. A line that fits no kind is LINE_OTHER. */
struct heap_line heap_line_parse(const char *text, bool has_prefix);

/* Returns the first character that is neither a space nor a tab. */
const char *skip_space(const char *text);
/* Parses a hexadecimal number, with or without "0x", and steps over it and the space after it.
 * Returns false if the next word is no such number. `text` may have moved even then. */
bool take_address(const char **text, uint64_t *address);
/* Returns the length of a function's name without the suffix by which jeprof tells functions of the
 * same name apart, as in "start<0000000000002a60>". */
size_t length_without_address(const char *start, const char *end);
/* Adds the mapping on a line of /proc/PID/maps, or on one of the form "START-END: PATH (@OFFSET)",
 * whose offset is optional. Returns false if the line is neither. */
bool heap_line_add_mapping(struct mappings *mappings, const char *text);
