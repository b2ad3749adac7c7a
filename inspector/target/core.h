/* An ELF core from the kernel or from gcore. Only the blocks that are asked for are read. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "target/core_file.h"
#include "target/target.h"

struct core_segment {
    struct range range;
    uint64_t offset;
    uint64_t stored; /* bytes of it that the file really holds */
    unsigned access;
};

struct core {
    struct target target;
    struct core_file file;
    VEC(struct core_segment) segments;
    struct core_block *blocks;
};

/* The core takes over the file, even on failure, and must not move afterwards. */
bool core_open(struct core *core, struct core_file file, struct error *error);
void core_close(struct core *core);

/* Says why a file that starts with these bytes is no core that can be read. */
bool core_check_header(struct bytes start, struct error *error);

/* The length that a core's headers promise, or 0 while the file is too short to tell. */
uint64_t core_promised_size(const struct core_file *file);
