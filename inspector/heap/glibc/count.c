#include "heap/glibc/count.h"

#include "base/units.h"
#include "heap/glibc/arenas.h"
#include "heap/glibc/findings.h"
#include "heap/presence.h"

enum { PAGES_SAMPLED = 256, LARGE_FREE_CHUNK = 128 << 10 };

/* Beside the states of glibc_terms. */
enum state {
    STATE_TCACHE = STATE_LIVE + 1,
    STATE_FREE_CHUNKS,
    STATE_HEADERS,
    STATE_TOP,
    STATE_RETAINED,
    STATE_METADATA,
};

const struct census_terms glibc_terms = {
    {{"live", "allocated", "live objects", MEMORY_LIVE, true},
     {"thread_caches", "thread cache", "freed, but kept for the thread", MEMORY_CACHED, true},
     {"free_chunks", "free chunks", "freed, but below a live object", MEMORY_FREE, true},
     {"headers", "headers", "a word for each object", MEMORY_OVERHEAD, true},
     {"top", "top", "free at the end of each arena", MEMORY_FREE, false},
     {"retained", "retained", "address space only; not resident", MEMORY_UNBACKED, false},
     {"bookkeeping", "metadata", "the allocator's bookkeeping", MEMORY_OVERHEAD, false}},
    .runs = "chunks"};

struct counting {
    struct census *census;
    const struct walk *walk;
    idle_vec idle; /* beside the arenas */
    uint64_t chunks[CHUNK_UNKNOWN + 1], bytes[CHUNK_UNKNOWN + 1];
    uint64_t mapped_chunks, mapped_bytes, main_top;
};

static void count_idle(struct counting *self, const struct chunk *chunk)
{
    while (self->idle.len <= chunk->arena)
        vec_push(&self->idle, {0});
    struct idle *idle = &self->idle.at[chunk->arena];
    uint64_t page = self->walk->glibc->heap.scope->target->page_size,
             size = chunk->range.end - chunk->range.start;
    struct range pages = {align_up(chunk->usable.start + MIN_CHUNK_SIZE, page),
                          align_down(chunk->range.end, page)};
    pages.end = MAX(pages.start, pages.end);
    uint64_t whole =
                 presence_estimate(self->walk->memory, &(range_vec){&pages, 1, 1}, PAGES_SAMPLED),
             present = size - (pages.end - pages.start) + whole;
    if (chunk->state == CHUNK_TOP) {
        idle->top += present;
    } else if (chunk->state == CHUNK_FREE || chunk->state == CHUNK_FAST) {
        idle->pinned += present;
        idle->in_whole_pages += whole;
        idle->in_fast_bins += chunk->state == CHUNK_FAST ? size : 0;
        idle->in_large_chunks += size >= LARGE_FREE_CHUNK ? present : 0;
    }
}

static void count_chunk(void *context, const struct chunk *chunk)
{
    static const enum state of_chunk[] = {
        [CHUNK_FAST] = STATE_FREE_CHUNKS, [CHUNK_FREE] = STATE_FREE_CHUNKS,
        [CHUNK_TOP] = STATE_TOP,          [CHUNK_CACHE] = STATE_METADATA,
        [CHUNK_OWN] = STATE_METADATA,     [CHUNK_RESERVED] = STATE_RETAINED};
    struct counting *self = context;
    enum chunk_state state = chunk->state;
    uint64_t size = chunk->range.end - chunk->range.start,
             usable = chunk->usable.end - chunk->usable.start;
    *(chunk->is_mapped ? &self->mapped_chunks : &self->chunks[state]) += 1;
    *(chunk->is_mapped ? &self->mapped_bytes : &self->bytes[state]) += size;
    if (state == CHUNK_UNKNOWN)
        return;
    if (state == CHUNK_TOP && !chunk->arena)
        self->main_top = size;
    struct usage *usage =
        census_cell(self->census, chunk->arena, state <= CHUNK_CACHED ? usable : 0);
    bool is_idle = state >= CHUNK_FAST && state <= CHUNK_TOP;
    usage->allocated += is_idle || state == CHUNK_RESERVED ? 0 : size;
    if (state <= CHUNK_CACHED) {
        ++*(state == CHUNK_LIVE ? &usage->live_objects : &usage->cached_objects);
        usage->bytes[state == CHUNK_LIVE ? STATE_LIVE : STATE_TCACHE] += usable;
        usage->bytes[STATE_HEADERS] += size - usable;
    } else {
        usage->bytes[of_chunk[state]] += size;
        usage->metadata += of_chunk[state] == STATE_METADATA ? size : 0;
    }
    if (is_idle)
        count_idle(self, chunk);
    if (size >= self->walk->glibc->heap.scope->target->page_size && state <= CHUNK_TOP)
        census_offer_extent(self->census,
                            (struct census_extent){chunk->usable.start, size, chunk->arena,
                                                   chunk->is_mapped      ? "mapped object"
                                                   : state == CHUNK_LIVE ? "object"
                                                   : state == CHUNK_TOP  ? "top"
                                                                         : "free"});
}

static void add_mallinfo(const struct counting *self)
{
    const uint64_t *chunks = self->chunks, *bytes = self->bytes;
    uint64_t all = 0, idle = bytes[CHUNK_FAST] + bytes[CHUNK_FREE] + bytes[CHUNK_TOP];
    vec_each (arena, &self->walk->arenas)
        all += arena->tail.bytes;
    const struct statistic statistics[] = {
        {"arena", all},
        {"ordblks", chunks[CHUNK_FREE] + self->walk->arenas.len},
        {"smblks", chunks[CHUNK_FAST]},
        {"hblks", self->mapped_chunks},
        {"hblkhd", self->mapped_bytes},
        {"fsmblks", bytes[CHUNK_FAST]},
        {"uordblks", all - MIN(idle, all)},
        {"fordblks", idle},
        {"keepcost", self->main_top},
    };
    vec_append(&self->census->statistics, statistics, COUNT_OF(statistics));
}

void glibc_count(const struct heap *heap, const struct memory *memory, struct census *census)
{
    struct counting self = {.census = census};
    CLEANUP(walk_free)
    struct walk walk = {.glibc = glibc_of(heap),
                        .memory = memory,
                        .foreign = census->claimed,
                        .visit = count_chunk,
                        .context = &self,
                        .notes = &census->notes};
    self.walk = &walk;
    arenas_walk(&walk);
    census->extents += walk.regions.len - 1;
    vec_each (region, &walk.regions)
        if (!range_has(heap->module, region->start))
            census_claim(census, *region);
    census->shortfall.bytes += walk.unknown_bytes;
    census->shortfall.is_unbounded |= walk.is_unbounded;
    census->shortfall.fingerprint += walk.faults;
    add_mallinfo(&self);
    census_add_up(census);
    glibc_findings_add(census, &walk, &self.idle);
    vec_free(&self.idle);
}
