/* Turns the stacks and counts of a dump into samples. */
#pragma once

#include "input/heap_lines.h"
#include "profile/profile.h"

/* What the rows so far add up to, for holding against the header. */
struct row_sums {
    double objects, bytes; /* as written */
    double least, most;    /* the estimated bytes, give or take the rounding of the rows */
};

struct heap_rows {
    struct profile *profile;
    bool is_legacy, accumulates, lists_threads;
    bool has_gap; /* some stack lacks rows, or has another's */
    struct map location_of_address, location_of_comment, labels_of_thread, symbol_of_address;
    bool has_stack, is_from_comments;
    struct sample stack;
    VEC(struct row) rows; /* of that stack */
    double carry[ACCUM_TYPES];
    struct row_sums sums;
};

void heap_rows_free(struct heap_rows *self);

/* Ends the stack before it. False if an address is bad, or there are too many. */
bool heap_rows_begin_stack(struct heap_rows *self, const char *text);
/* Go names the frames in comments below a stack, and those then replace it. */
void heap_rows_add_comment(struct heap_rows *self, const char *comment);
uint32_t heap_rows_name_thread(struct heap_rows *self, uint64_t thread, const char *name);
void heap_rows_end_stack(struct heap_rows *self);

/* Whether the stack that is still open has all of its threads' rows. */
bool heap_rows_stack_is_whole(const struct heap_rows *self);
/* Whether the stacks that were ended account for the header's row. */
bool heap_rows_reach(const struct heap_rows *self, const struct row *header);
/* Whether they clearly have more. */
bool heap_rows_exceed(const struct heap_rows *self, const struct row *header);
