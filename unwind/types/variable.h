/* Where a variable's bytes are. An optimizer may split one. */
#pragma once

#include "base/vec.h"

struct piece {
    uint64_t offset;  /* in the variable */
    uint64_t size;    /* 0 for all of it */
    uint64_t address; /* 0 for one in a register, but an offset for a thread-local one */
    uint64_t value;   /* of one in a register */
};
typedef VEC(struct piece) piece_vec;
