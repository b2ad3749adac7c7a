/* The variables that DWARF describes and that point into the heap. */
#pragma once

#include "unwind/types/type_table.h"

struct typed_root {
    const struct type *type;
    uint32_t name;     /* that of its roots */
    uint32_t priority; /* as a root's; 0 for a global or thread-local one */
    uint32_t first_piece, piece_count;
};

struct typed_roots {
    VEC(struct typed_root) list;
    piece_vec pieces;
};

static inline void typed_roots_add(struct typed_roots *roots, struct typed_root root,
                                   const piece_vec *pieces)
{
    root.first_piece = (uint32_t)roots->pieces.len;
    root.piece_count = (uint32_t)pieces->len;
    vec_append(&roots->pieces, pieces->at, pieces->len);
    vec_push(&roots->list, root);
}

static inline void typed_roots_free(struct typed_roots *roots)
{
    vec_free(&roots->list);
    vec_free(&roots->pieces);
}
