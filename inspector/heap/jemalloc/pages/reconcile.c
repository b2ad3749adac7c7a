#include "heap/jemalloc/pages/reconcile.h"

#include "base/sort.h"
#include "base/text.h"
#include "heap/heap.h"

/* About what one tcache can hold with the default options. */
#define CACHE_BYTES (5ULL << 20)

struct ledger *ledger_open(struct reader reader, const struct target *target)
{
    struct ledger *ledger = alloc_zeroed(1, sizeof *ledger);
    ledger->reader = reader;
    ledger->target = target;
    return ledger;
}

void ledger_close(struct ledger **ledger)
{
    vec_free(&(*ledger)->blocks);
    alloc_free(*ledger);
}

void ledger_add_arena(struct ledger *ledger, const struct arena *arena)
{
    ledger->arenas[arena->index].is_known = true;
    memcpy(ledger->arenas[arena->index].counted, arena->counted, sizeof arena->counted);
    ledger->used_hpa |= arena->used_hpa;
}

struct balance {
    uint64_t missing, excess;
    bool is_checked; /* every extent's arena has all four counts */
    bool lacks_arena;
};

/* Compares each arena's counts with the extents that were found. An extent in transit has left one
 * count and may or may not have reached the next, so it excuses that many missing bytes. */
static struct balance balance_counts(const struct ledger *ledger)
{
    const struct layout *layout = ledger->reader.layout;
    struct balance balance = {.is_checked = ledger->read.arenas};
    for (size_t i = 0; i < COUNT_OF(ledger->arenas); i++) {
        const uint64_t *counted = ledger->arenas[i].counted, *found = ledger->arenas[i].found;
        uint64_t missing = 0;
        for (enum extent_state state = EXTENT_ACTIVE; state <= EXTENT_RETAINED; state++) {
            bool has_count = ledger->arenas[i].is_known &&
                             layout_has(layout, (enum field)(ARENA_ACTIVE + state));
            balance.lacks_arena |= !ledger->arenas[i].is_known && found[state];
            balance.is_checked &= has_count || (!ledger->arenas[i].is_known && !found[state]);
            if (has_count && counted[state] > found[state])
                missing += counted[state] - found[state];
            else if (has_count)
                balance.excess += found[state] - counted[state];
        }
        balance.missing += missing - MIN(missing, found[EXTENT_IN_TRANSIT]);
    }
    return balance;
}

struct tiling {
    const struct ledger *ledger;
    uint64_t end; /* of the last run */
    uint64_t gaps;
};

static bool add_gap(void *context, struct run run)
{
    struct tiling *tiling = context;
    const struct ledger *ledger = tiling->ledger;
    const struct mapping *mapping = mappings_find(&ledger->target->mappings, run.first_page);
    struct range gap = {tiling->end, run.first_page};
    tiling->end = run.last_page + layout_page_size(ledger->reader.layout);
    if (!mapping || gap.start <= mapping->range.start || gap.start >= gap.end)
        return true;
    uint64_t size = gap.end - gap.start;
    for (size_t i = vec_rank(&ledger->blocks, start, gap.start - 1);
         i < ledger->blocks.len && ledger->blocks.at[i].start < gap.end; i++)
        size -= MIN(size, ledger->blocks.at[i].end - ledger->blocks.at[i].start);
    tiling->gaps += size;
    return true;
}

/* Returns the bytes between two extents of one mapping that are neither an extent nor a block. This
 * is the weaker check, because the kernel may have merged someone else's mapping in between. */
static uint64_t measure_gaps(struct ledger *ledger)
{
    struct tiling tiling = {.ledger = ledger};
    vec_sort(&ledger->blocks, range_compare);
    page_map_each_run(ledger->reader.memory, ledger->reader.layout->map, add_gap, &tiling);
    return tiling.gaps;
}

static void note_extents(struct ledger *ledger, struct balance balance, note_vec *notes,
                         struct shortfall *shortfall)
{
    struct extent_losses losses = ledger->losses;
    uint64_t gaps = balance.is_checked || !ledger->read.arenas ? 0 : measure_gaps(ledger);
    if (losses.extents)
        notes_add(
            notes, NOTE_EXTENTS_LOST,
            "%s extent%s (about %s) %s left out: the records are missing, damaged or in mid-update",
            human_count((double)losses.extents).text, losses.extents == 1 ? "" : "s",
            human_bytes((double)losses.bytes).text, losses.extents == 1 ? "is" : "are");
    /* An rtree without a single entry cannot be recognized. That is no loss if the counters confirm
     * that nothing is missing. */
    if (losses.map_is_unreadable &&
        (ledger->reader.layout->map.root || !balance.is_checked || balance.missing))
        notes_add(notes, NOTE_EXTENTS_LOST,
                  "part of jemalloc's page map cannot be read, so memory may be left out");
    if (balance.missing)
        notes_add(
            notes, NOTE_UNRECONCILED,
            "jemalloc's own counters have %s more than its page map leads to; the map is damaged "
            "or a thread was changing it, so take another core or snapshot if you can",
            human_bytes((double)balance.missing).text);
    else if (balance.excess)
        notes_add(
            notes, NOTE_UNRECONCILED,
            "jemalloc's page map leads to %s more than its own counters have; they are damaged or "
            "a thread was changing them, so take another core or snapshot if you can",
            human_bytes((double)balance.excess).text);
    if (gaps)
        notes_add(
            notes, NOTE_UNRECONCILED,
            "%s between jemalloc's extents belongs to none of them, and its own counters were not "
            "found to tell whether any are missing; pass its debug file with --debug-dir",
            human_bytes((double)gaps).text);
    shortfall->bytes += MAX(MAX(losses.bytes, gaps), MAX(balance.missing, balance.excess));
    shortfall->is_unbounded |= (losses.extents || losses.map_is_unreadable) && !balance.is_checked;
    shortfall->fingerprint += losses.extents + balance.missing + 3 * balance.excess;
}

void ledger_reconcile(struct ledger *ledger, note_vec *notes, struct shortfall *shortfall)
{
    struct balance balance = balance_counts(ledger);
    CLEANUP(notes_free) note_vec of_extents = {0};
    uint64_t before = shortfall->bytes, active = 0;
    note_extents(ledger, balance, &of_extents, shortfall);
    for (size_t i = 0; i < COUNT_OF(ledger->arenas); i++)
        active += ledger->arenas[i].found[EXTENT_ACTIVE];
    if (!target_is_in_flux(ledger->target) ||
        (double)(shortfall->bytes - before) > MAX_SHARE_TORN * (double)active)
        notes_copy(notes, &of_extents);
    if (!ledger->read.arenas || balance.lacks_arena) {
        notes_add(notes, NOTE_ARENAS_UNREADABLE,
                  "jemalloc's arenas are damaged or have an unknown layout, so this census lacks "
                  "their metadata and could not be held against their counters; if this jemalloc "
                  "is stripped, pass its debug file with --debug-dir");
        shortfall->bytes += ledger->read.arenas ? 0 : CACHE_BYTES;
    }
    if ((!ledger->read.caches || ledger->stray_cached) && !target_is_in_flux(ledger->target)) {
        notes_add(notes, NOTE_CACHES_UNREADABLE,
                  "some thread caches could not be read, so objects that were freed into them "
                  "count as live");
        shortfall->bytes += CACHE_BYTES * MAX(ledger->target->threads.len, 1);
        shortfall->fingerprint +=
            ledger->stray_cached + layout_has(ledger->reader.layout, BIN_SIZE);
    }
    if (ledger->used_hpa) {
        notes_add(notes, NOTE_HUGE_PAGES,
                  "this jemalloc runs with hpa:true, whose free pages are in no map that is read "
                  "here; live objects are all counted, but those pages show as other anonymous "
                  "memory and not as dirty, so compare with its stats.resident");
        shortfall->is_unbounded = true;
    }
}
