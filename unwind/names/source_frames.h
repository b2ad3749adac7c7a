/* What DWARF says of an address. A unit is read only when an address falls into it. */
#pragma once

#include "base/vec.h"
#include "unwind/dwarf/debug_info.h"

struct source_frame {
    const char *symbol; /* mangled where DWARF has that form; null if it has no name */
    const char *file;   /* null if unknown */
    uint32_t line, start_line;
};

/* Frames are innermost first, and last until the call returns. */
typedef void source_visitor(void *context, size_t index, const struct source_frame *frames,
                            size_t count);

/* Calls `visit` once for each of the sorted link-time addresses that DWARF knows. */
void debug_info_lookup(struct debug_info *info, const u64_vec *addresses, source_visitor *visit,
                       void *context);
