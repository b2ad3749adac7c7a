/* Says which field of a type lies at an offset. */
#pragma once

#include "graph/graph.h"

struct field_at {
    char *path; /* as ".peer.name"; empty if the type has no fields of the program's there */
    /* The innermost type there, which is an array only if its elements are scalars; or null. */
    const struct type *type;
    uint64_t offset;         /* at which that starts */
    bool is_in_library_type; /* a container or a smart pointer has it, and not the program */
};

/* `type` may be null. The caller frees `path`. */
struct field_at field_of_type(const struct type *type, uint64_t offset);

/* The same for an offset into a live object of the graph. */
struct field_at field_of_object(const struct graph *graph, uint32_t object, uint64_t offset);

static inline void field_at_free(struct field_at *field)
{
    alloc_free(field->path);
}
