/* What `info` found. */
#pragma once

#include "base/error.h"
#include "base/notes.h"

struct named_number {
    char *name;
    uint64_t value;
};
typedef VEC(struct named_number) number_vec;

struct heap_info {
    const char *allocator, *module;
    const char *profiling; /* a short word for scripts, such as "off" */
    char *version;         /* "" if it is not known */
    char *layout;          /* where it came from, in words; null if there is none */
    bool layout_is_from_dwarf, roots_by_name;
    number_vec build; /* its options that were learned from the target */
    number_vec offsets, roots;
};

struct module_info {
    const char *path, *build_id;
    char *symbols;
};

struct info {
    const char *allocator; /* null for a stored profile */
    bool has_profile;
    struct error problem;
    VEC(struct heap_info) heaps;
    VEC(struct module_info) modules;
    note_vec notes;
};

void info_free(struct info *info);
