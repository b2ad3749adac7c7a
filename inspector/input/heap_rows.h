/* Turns the stacks and counts of a heap dump into samples, and checks that the counts add up.
 *
 * A dump gives a stack, then a row for all threads together, then a row for each thread. The caller
 * begins a stack, pushes its rows onto `rows`, and ends it, at which point its samples are made. */
#pragma once

#include "input/heap_lines.h"
#include "profile/profile.h"

/* The sum of some rows, for comparing with the row that gives their total. */
struct row_sums {
    double objects, bytes; /* as they are written */
    double least, most;    /* the bounds of the estimated bytes, given that each row was rounded */
};

/* All zeros, with `profile` set, is the state at the start of a dump. */
struct heap_rows {
    struct profile *profile;
    bool is_legacy;     /* the dump is in the "heap profile:" format */
    bool accumulates;   /* some row has cumulative counts */
    bool lists_threads; /* some stack has rows for single threads */
    bool has_gap; /* some stack has no rows, or also has the rows of a stack whose line is lost */
    struct map location_of_address, location_of_comment, labels_of_thread;
    struct map symbol_of_address; /* filled by the caller, from the table of `jeprof --raw` */

    /* The stack that is open, if there is one. */
    bool has_stack, is_from_comments;
    struct sample stack;
    VEC(struct row) rows;

    double carry[ACCUM_TYPES]; /* what rounding has left over, so that the totals do not drift */
    struct row_sums sums;      /* of the stacks that were ended */
};

/* Frees all but the profile. */
void heap_rows_free(struct heap_rows *self);

/* Ends the open stack, and begins one with the addresses in `text`. Returns false if an address is
 * malformed, or if there are more than MAX_STACK_DEPTH. */
bool heap_rows_begin_stack(struct heap_rows *self, const char *text);
/* Adds a frame from one of the comments in which Go names the frames of the open stack. Those
 * frames replace the stack's addresses. Any other comment is ignored. */
void heap_rows_add_comment(struct heap_rows *self, const char *comment);
/* Returns the profile's set of labels for a thread. A name that is not empty renames the thread. */
uint32_t heap_rows_name_thread(struct heap_rows *self, uint64_t thread, const char *name);
/* Adds the samples of the open stack to the profile. Does nothing if no stack is open. */
void heap_rows_end_stack(struct heap_rows *self);

/* Tells whether the open stack has the rows of all its threads. True if no stack is open. */
bool heap_rows_stack_is_whole(const struct heap_rows *self);
/* Tells whether the stacks that were ended account for the total in the dump's header. */
bool heap_rows_reach(const struct heap_rows *self, const struct row *header);
/* Tells whether those stacks exceed that total by more than rounding can explain. */
bool heap_rows_exceed(const struct heap_rows *self, const struct row *header);
