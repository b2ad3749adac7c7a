/* A page of zeros in the page map looks like pages that jemalloc never had. So a walk is held
 * against the arenas' own running counts, or where those were not found, against the mappings that
 * it must tile. */
#pragma once

#include "heap/census.h"
#include "heap/jemalloc/pages/arenas.h"

struct ledger {
    struct reader reader;
    const struct target *target;
    struct {
        bool is_known;
        uint64_t counted[EXTENT_STATES], found[EXTENT_STATES];
    } arenas[MAX_ARENAS + 1];
    range_vec blocks;
    bool used_hpa;
    struct arenas_read read;
    struct extent_losses losses;
    uint64_t stray_cached; /* pointers in caches that lead into no extent */
};

struct ledger *ledger_open(struct reader reader, const struct target *target);
void ledger_close(struct ledger **ledger);
void ledger_add_arena(struct ledger *ledger, const struct arena *arena);

static inline void ledger_add_extent(struct ledger *ledger, const struct extent *extent)
{
    ledger->arenas[extent->arena].found[extent->state] += extent_size(extent);
}

/* Notes what is missing, and how much. */
void ledger_reconcile(struct ledger *ledger, note_vec *notes, struct shortfall *shortfall);
