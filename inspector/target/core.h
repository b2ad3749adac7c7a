/* Opens an ELF core from the kernel or from gcore as a target. Memory is read from the file on
 * demand. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "target/core_file.h"
#include "target/target.h"

/* One PT_LOAD segment. */
struct core_segment {
    struct range range;
    uint64_t offset; /* in the file */
    uint64_t stored; /* bytes that the file really holds; the rest is absent, not zero */
    unsigned access; /* MAY_READ, MAY_WRITE and MAY_EXECUTE */
};

struct core {
    struct target target;
    struct core_file file;
    VEC(struct core_segment) segments; /* sorted by address */
    struct core_block *blocks;         /* a small cache for short reads */
    struct bytes mapping;              /* of the whole file, or empty */
};

/* Reads the core's headers and notes, and fills in `core->target`. A core that is cut still opens,
 * with a note. Returns false, with `error` set, if the file is not a supported core or is cut
 * inside its headers.
 *
 * The core takes over `file` even on failure, so call core_close() in either case. The target
 * points back at `core`, which therefore must not move. */
bool core_open(struct core *core, struct core_file file, struct error *error);

/* Frees the target and closes the file. This does nothing to a core that is all zeros or is closed
 * already. */
void core_close(struct core *core);

/* Returns whether `start`, the first bytes of a file, is the header of a supported core. If not,
 * `error` says why. */
bool core_check_header(struct bytes start, struct error *error);

/* Returns the length that the core's headers describe, or 0 if the headers are damaged or not all
 * there yet. */
uint64_t core_promised_size(const struct core_file *file);
