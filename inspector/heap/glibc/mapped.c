#include "heap/glibc/mapped.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "heap/glibc/chunks.h"

/* ON_HUGE_PAGES is a flag that may be set in an mmapped chunk's prev_size. MAX_ALIGNMENT bounds the
 * search for the header of an aligned chunk. */
enum { ON_HUGE_PAGES = 1, DEFAULT_MMAP_THRESHOLD = 128 << 10, MAX_ALIGNMENT = 1 << 30 };

typedef VEC(struct chunk) chunk_vec;

/* Returns the anonymous memory that no allocator is known to own. The caller frees the vector. */
static range_vec list_unclaimed(const struct walk *walk)
{
    const struct target *target = walk->glibc->heap.scope->target;
    AUTO_VEC range_vec claimed = {0};
    range_vec anonymous = {0}, unclaimed = {0};
    vec_append(&claimed, walk->regions.at, walk->regions.len);
    if (walk->foreign)
        vec_append(&claimed, walk->foreign->at, walk->foreign->len);
    ranges_merge(&claimed);
    vec_each (mapping, &target->mappings.list)
        if ((!mapping_is_file(mapping) || starts_with(mapping->path, "/anon_hugepage")) &&
            !starts_with(mapping->path, "[stack") && !starts_with(mapping->path, "[v"))
            vec_push(&anonymous, mapping->range);
    /* Merge adjacent mappings, since mprotect may have split a chunk's mapping. */
    ranges_merge(&anonymous);
    vec_each (range, &anonymous)
        for (struct range part; ranges_next_outside(&claimed, range, &part);)
            vec_push(&unclaimed, {align_up(part.start, PAGE), part.end});
    vec_free(&anonymous);
    return unclaimed;
}

/* Tests for the header of an mmapped chunk, `lead` bytes into a mapping that starts at
 * `available.start`. Such a header has `lead` as its prev_size, and IS_MMAPPED as its only flag.
 * From 2.43 on, its size stops one header short of the end of the mapping. */
static bool read_at(const struct memory *memory, struct range available, uint64_t lead,
                    struct chunk *chunk)
{
    uint64_t words[2];
    if (!memory_read(memory, available.start + lead, words, sizeof words) ||
        (words[0] & ~(uint64_t)ON_HUGE_PAGES) != lead || (words[1] & CHUNK_FLAGS) != IS_MAPPED ||
        chunk_size(words[1]) >= ADDRESS_LIMIT || chunk_size(words[1]) < MIN_CHUNK_SIZE)
        return false;
    uint64_t end = available.start + lead + chunk_size(words[1]), spare = -end % PAGE;
    if ((spare && spare != CHUNK_HEADER) || end + spare > available.end)
        return false;
    *chunk =
        (struct chunk){{available.start, end + spare},
                       {available.start + lead + CHUNK_HEADER, end + (spare ? CHUNK_OVERHEAD : 0)},
                       CHUNK_LIVE,
                       0,
                       true};
    return true;
}

/* Reads the mmapped chunk at `available.start`. memalign leaves the first header as it was and
 * writes the real one further in, so each possible alignment is tried. */
static bool read_chunk(const struct memory *memory, struct range available, struct chunk *chunk)
{
    if (!read_at(memory, (struct range){available.start, ADDRESS_LIMIT}, 0, chunk))
        return false;
    uint64_t size = chunk->range.end - available.start;
    for (uint64_t alignment = 2 * CHUNK_UNIT; alignment < MIN(size, MAX_ALIGNMENT);
         alignment *= 2) {
        uint64_t lead =
            align_up(available.start + CHUNK_HEADER, alignment) - CHUNK_HEADER - available.start;
        if (read_at(memory, available, lead < MIN_CHUNK_SIZE ? lead + alignment : lead, chunk) ||
            (lead < MIN_CHUNK_SIZE && read_at(memory, available, lead, chunk)))
            return true;
    }
    return chunk->range.end <= available.end;
}

/* Returns the first page from `page` on that may hold data. `known` caches the last region that was
 * looked up. */
static uint64_t next_page(const struct walk *walk, uint64_t page, struct region *known)
{
    const struct memory *memory = walk->memory;
    while (memory->region_at && page < ADDRESS_LIMIT &&
           (page >= known->end || known->content != CONTENT_DATA)) {
        if (page < known->end)
            page = align_up(known->end, PAGE);
        *known = memory->region_at(memory->self, page);
        known->end = MAX(known->end, page + PAGE);
    }
    return page;
}

/* Reads an aligned chunk that realloc has moved. It moves by whole pages, so its real header may be
 * at the end of any page. The pages between its two headers were never written. */
static bool read_moved_chunk(const struct walk *walk, struct range available, struct chunk *chunk)
{
    struct chunk first;
    struct region known = {0};
    if (!read_at(walk->memory, (struct range){available.start, ADDRESS_LIMIT}, 0, &first))
        return false;
    uint64_t end = MIN(MIN(first.range.end, available.end), available.start + MAX_ALIGNMENT);
    for (uint64_t page = available.start; page < end; page = next_page(walk, page + PAGE, &known)) {
        uint64_t lead = page + PAGE - CHUNK_HEADER - available.start;
        if (read_at(walk->memory, available, lead, chunk))
            return true;
        if (memory_pointer(walk->memory, available.start + lead + CHUNK_OVERHEAD))
            break;
    }
    return false;
}

/* Replaces `found` by the chunks in the unclaimed memory. The quick probe looks only at the start
 * of each mapping and right after each chunk. The thorough probe looks at every page that holds
 * data. */
static void probe(const struct walk *walk, const range_vec *unclaimed, bool is_thorough,
                  chunk_vec *found)
{
    const struct mappings *mappings = &walk->glibc->heap.scope->target->mappings;
    found->len = 0;
    vec_each (range, unclaimed) {
        struct region known = {0};
        for (uint64_t page = range->start; page < range->end;) {
            struct chunk chunk;
            struct range available = {page, range->end};
            const struct mapping *mapping = mappings_find(mappings, page);
            if (mapping && (mapping->access & (MAY_READ | ACCESS_UNKNOWN)) &&
                ((is_thorough && read_moved_chunk(walk, available, &chunk)) ||
                 read_chunk(walk->memory, available, &chunk))) {
                vec_push(found, chunk);
                page = chunk.range.end;
            } else if (is_thorough && mapping && mapping->access) {
                page = next_page(walk, page + PAGE, &known);
            } else {
                page = mapping ? mapping->range.end : range->end;
            }
        }
    }
}

static uint64_t bytes_of(const chunk_vec *chunks)
{
    uint64_t bytes = 0;
    vec_each (chunk, chunks)
        bytes += chunk->range.end - chunk->range.start;
    return bytes;
}

static bool agrees_with_counters(const struct walk *walk, const chunk_vec *chunks)
{
    /* In 2.43, mmapped_mem gains one header too many each time that a chunk is remapped. */
    bool may_drift = walk->glibc->bins_offset == BINS_WITHOUT;
    uint64_t bytes = bytes_of(chunks), expected = walk->settings.mapped_bytes;
    return walk->settings.is_known && chunks->len == walk->settings.mapped_count &&
           (may_drift ? bytes <= expected : bytes == expected);
}

/* Reasons to suspect that a chunk is only data that looks like a header. IS_THE_EXCESS: its size is
 * exactly what was found beyond mmapped_mem. STANDS_ALONE: it touches neither another chunk nor an
 * end of its mapping. */
enum {
    IS_SMALL = 1,
    SPANS_MAPPINGS = 2,
    IS_THE_EXCESS = 4,
    STANDS_ALONE = 8,
    DOUBT_COMBINATIONS = 16
};

static unsigned doubts_about(const struct walk *walk, const chunk_vec *all,
                             const struct chunk *chunk, uint64_t excess)
{
    const struct mapping *mapping =
        mappings_find(&walk->glibc->heap.scope->target->mappings, chunk->range.start);
    struct range range = chunk->range, around = mapping ? mapping->range : range;
    bool has_neighbour = range.start == around.start || range.end == around.end ||
                         (chunk > all->at && chunk[-1].range.end == range.start) ||
                         (chunk < vec_last(all) && chunk[1].range.start == range.end);
    return (range.end - range.start < DEFAULT_MMAP_THRESHOLD ? IS_SMALL : 0U) |
           (range.end > around.end ? SPANS_MAPPINGS : 0U) |
           (range.end - range.start == excess ? IS_THE_EXCESS : 0U) |
           (has_neighbour ? 0U : STANDS_ALONE);
}

/* Tries each combination of doubts, beginning with none, and drops the chunks that have one of
 * those doubts if the rest then agree with glibc's counters. Returns false, with `found` unchanged,
 * if no combination does. */
static bool drop_false_chunks(const struct walk *walk, chunk_vec *found)
{
    AUTO_VEC chunk_vec kept = {0};
    uint64_t excess = bytes_of(found) - walk->settings.mapped_bytes;
    for (unsigned doubts = 0; doubts < DOUBT_COMBINATIONS; doubts++) {
        kept.len = 0;
        vec_each (chunk, found)
            if (!(doubts_about(walk, found, chunk, excess) & doubts))
                vec_push(&kept, *chunk);
        if (!agrees_with_counters(walk, &kept))
            continue;
        found->len = 0;
        vec_append(found, kept.at, kept.len);
        return true;
    }
    return false;
}

static void note_disagreement(struct walk *walk, const chunk_vec *found)
{
    uint64_t count = found->len, bytes = bytes_of(found), expected = walk->settings.mapped_bytes;
    if (!walk->settings.is_known) {
        walk_fault(walk, NULL, 0,
                   "glibc's counters were not found, so its %llu mapped chunks could not be "
                   "checked against them",
                   (unsigned long long)count);
        return;
    }
    walk->unknown_bytes += MAX(bytes, expected) - MIN(bytes, expected);
    walk_fault(walk, NULL, bytes,
               "glibc counts %llu mapped chunks of %s, but %llu of %s were found: a thread was "
               "mapping or freeing one, or a header is overwritten or missing",
               (unsigned long long)walk->settings.mapped_count, human_bytes((double)expected).text,
               (unsigned long long)count, human_bytes((double)bytes).text);
}

void mapped_walk_chunks(struct walk *walk)
{
    AUTO_VEC range_vec unclaimed = list_unclaimed(walk);
    AUTO_VEC chunk_vec found = {0};
    if (!agrees_with_counters(walk, &found))
        probe(walk, &unclaimed, false, &found);
    if (!agrees_with_counters(walk, &found) ||
        walk->settings.mapped_bytes - bytes_of(&found) >= PAGE)
        probe(walk, &unclaimed, true, &found);
    /* Up to 2.18, threads of different arenas race to update the counters. */
    bool may_have_raced = walk->glibc->bins_offset == BINS_BEFORE_2_27 && walk->arenas.len > 1;
    if (!drop_false_chunks(walk, &found) && !may_have_raced)
        note_disagreement(walk, &found);
    vec_each (chunk, &found) {
        if (sorted_has(&walk->cached, chunk->usable.start - CHUNK_HEADER)) {
            chunk->state = CHUNK_CACHED;
            walk->listed_met++;
        }
        walk->visit(walk->context, chunk);
        vec_push(&walk->regions, chunk->range);
    }
}

uint64_t mapped_walk_main_heaps(struct walk *walk, const struct arena *arena, uint64_t missing)
{
    AUTO_VEC range_vec unclaimed = list_unclaimed(walk);
    uint64_t bytes = 0;
    vec_each (range, &unclaimed) {
        struct region known = {0};
        if (range_has(*range, walk->glibc->foreign_break))
            continue;
        for (uint64_t page = next_page(walk, range->start, &known);
             page < range->end && bytes < missing;) {
            struct chunk_run run = {arena, {page, range->end}, false};
            uint64_t words[2], end = page + PAGE;
            if (memory_read(walk->memory, page, words, sizeof words) && !words[0] &&
                (words[1] & CHUNK_FLAGS) == FOLLOWS_USED && chunks_start_at(walk, run)) {
                end = align_up(chunks_walk(walk, run), PAGE);
                vec_push(&walk->regions, {page, end});
                bytes += end - page;
            }
            page = next_page(walk, end, &known);
        }
    }
    return bytes;
}
