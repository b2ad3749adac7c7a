/* Checks that a walk over the rtree has found every extent. A page of the rtree that was lost as
 * zeros looks like memory that jemalloc never had. So the extents are compared with the arenas' own
 * counts of pages. Where those counts were not found, the extents must instead cover their mappings
 * without gaps. */
#pragma once

#include "heap/census.h"
#include "heap/jemalloc/pages/arenas.h"

/* What the arenas count, beside what the walk found. The caller adds the arenas and the extents,
 * and sets `blocks`, `read`, `losses` and `stray_cached`. */
struct ledger {
    struct reader reader;
    const struct target *target;
    struct {
        bool is_known;
        uint64_t counted[EXTENT_STATES], found[EXTENT_STATES];
    } arenas[MAX_ARENAS + 1];
    range_vec blocks; /* of all bases */
    bool used_hpa;
    struct arenas_read read;
    struct extent_losses losses;
    uint64_t stray_cached; /* how many pointers in tcaches lead into no extent */
};

/* Returns an empty ledger. The reader's layout and `target` must outlive it. */
struct ledger *ledger_open(struct reader reader, const struct target *target);

/* Frees `*ledger`, which must not be null. */
void ledger_close(struct ledger **ledger);

/* Records an arena's own counts. */
void ledger_add_arena(struct ledger *ledger, const struct arena *arena);

/* Records an extent that the walk found. */
static inline void ledger_add_extent(struct ledger *ledger, const struct extent *extent)
{
    ledger->arenas[extent->arena].found[extent->state] += extent_size(extent);
}

/* Adds a note for each thing that is missing or does not add up, and adds its size to
 * `shortfall`. */
void ledger_reconcile(struct ledger *ledger, note_vec *notes, struct shortfall *shortfall);
