/* Looks up the functions, files and lines of addresses in DWARF. A unit is read only if an address
 * falls into it. */
#pragma once

#include "base/vec.h"
#include "unwind/dwarf/debug_info.h"

struct source_frame {
    const char *symbol; /* mangled where DWARF has that form; null if it has no name */
    const char *file;   /* null if unknown */
    uint32_t line, start_line;
};

/* Receives the frames of the address with this `index`, innermost first. They are valid only during
 * the call. */
typedef void source_visitor(void *context, size_t index, const struct source_frame *frames,
                            size_t count);

/* Calls `visit` once for each of the sorted link-time addresses that the DWARF knows, in no fixed
 * order. Units are read in parallel, but `visit` runs on the caller's thread. debug_info_problem()
 * reports damage afterwards. */
void debug_info_lookup(struct debug_info *info, const u64_vec *addresses, source_visitor *visit,
                       void *context);
