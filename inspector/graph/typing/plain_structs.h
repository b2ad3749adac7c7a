/* Types plain structs on all processors. A struct is plain if it has only plain pointers: no
 * container, union, vtable or open array. To claim one that nothing has claimed yet changes only
 * that object, so pointers into different areas of the heap can be followed side by side.
 *
 * Nothing is decided here. Once pointer_follow has given a field's target a class, later targets of
 * that field get the same class if they are as clear a case. */
#pragma once

#include "graph/typing/claims.h"

/* The findings of one job. */
struct plain_job {
    size_t first, end;  /* places in the order */
    pending_vec left;   /* the pointers that pointer_follow must judge */
    pending_vec onward; /* the pointers in the structs that were claimed */
};

/* Takes note that the pointer has just made the first claim on the object in this slot. */
void plain_structs_learn(struct typer *typer, const struct pending *pointer, struct slot slot);

/* Follows the job's share of `waiting`, taken in this order. Several jobs may run
 * at once if no two have pointers to the start of one object. */
void plain_structs_claim(const struct typer *typer, const struct pending *waiting,
                         const uint32_t *order, struct plain_job *job);
