/* Where the bytes of a variable are. An optimizer may split one variable into several pieces. */
#pragma once

#include "base/vec.h"

struct piece {
    uint64_t offset;  /* of the piece within the variable */
    uint64_t size;    /* 0 if the piece is the whole variable */
    uint64_t address; /* an offset if the variable is thread-local; 0 if it is in a register */
    uint64_t value;   /* the register's value, if it is in one */
};
typedef VEC(struct piece) piece_vec;
