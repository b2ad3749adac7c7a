/* The mappings of a target's address space, as /proc/PID/maps lists them. */
#pragma once

#include "base/intern.h"
#include "base/memory.h"

/* The first three have the values of ELF's PF_R, PF_W and PF_X. A core may list a mapping without
 * its access. */
enum { MAY_READ = 4, MAY_WRITE = 2, MAY_EXECUTE = 1, ACCESS_UNKNOWN = 8 };

struct mapping {
    struct range range;
    uint64_t offset;
    const char *path;     /* "" if anonymous; a name in brackets for the kernel's own */
    const char *build_id; /* null unless a stored profile gave it */
    uint64_t inode;
    unsigned access;
    bool deleted;   /* the file was deleted or replaced */
    bool is_shared; /* MAP_SHARED; a core does not record this */
};

/* This starts as all zeros. Equal paths share one string, so they can be compared as pointers. */
struct mappings {
    VEC(struct mapping) list;
    struct intern strings;
};

/* Appends a mapping, with copies of its strings. The suffix " (deleted)" of a path becomes
 * `deleted`. A mapping with an empty or impossible range is dropped. */
void mappings_add(struct mappings *mappings, struct mapping mapping);

/* Appends one line of /proc/PID/maps, given without its newline. Returns false if the line has
 * another form. */
bool mappings_add_line(struct mappings *mappings, const char *line);

/* Sorts by address. Call this after the last addition, and before mappings_find(). */
void mappings_sort(struct mappings *mappings);

/* Returns the mapping that holds `address`, or null. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);

/* Frees the list and its strings, and leaves it empty. */
void mappings_free(struct mappings *mappings);

/* Returns whether the mapping has a path but no file on a disk, as a memfd or System V memory
 * does. */
bool mapping_is_shared_memory(const struct mapping *mapping);

/* Returns whether the mapping has a path, which includes shared memory. */
static inline bool mapping_is_file(const struct mapping *mapping)
{
    return mapping->path[0] && mapping->path[0] != '[';
}
