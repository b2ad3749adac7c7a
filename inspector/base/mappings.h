/* The address space of a target, as /proc/PID/maps describes one. */
#pragma once

#include "base/intern.h"
#include "base/memory.h"

enum { MAY_READ = 4, MAY_WRITE = 2, MAY_EXECUTE = 1, ACCESS_UNKNOWN = 8 }; /* as ELF's PF_ flags */

struct mapping {
    struct range range;
    uint64_t offset;
    const char *path;     /* "" if anonymous; a name in brackets for the kernel's own */
    const char *build_id; /* null unless a stored profile gave it */
    uint64_t inode;
    unsigned access;
    bool deleted;
    bool is_shared; /* only a running process tells */
};

struct mappings {
    VEC(struct mapping) list;
    struct intern strings;
};

/* Copies the strings. An empty or impossible range is dropped. */
void mappings_add(struct mappings *mappings, struct mapping mapping);
/* Adds a line of /proc/PID/maps. False if it is not one. */
bool mappings_add_line(struct mappings *mappings, const char *line);
/* Must follow the last addition. */
void mappings_sort(struct mappings *mappings);
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
void mappings_free(struct mappings *mappings);

/* Memory that has a path, but that no file on a disk backs. */
bool mapping_is_shared_memory(const struct mapping *mapping);

static inline bool mapping_is_file(const struct mapping *mapping)
{
    return mapping->path[0] && mapping->path[0] != '[';
}
