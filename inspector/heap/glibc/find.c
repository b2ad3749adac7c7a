#include "heap/glibc/find.h"

#include "base/text.h"
#include "base/units.h"

enum {
    /* A corrupted heap must still be found, so a few bins may hold impossible links. */
    MAX_DAMAGED_BINS = 8,
    /* malloc.c defines both `mp_` and `main_arena`, so they lie close together. Searching no
       further keeps a static program's own data from passing for `mp_`. */
    MAX_MALLOC_PAR_DISTANCE = 16 << 10,
    /* Bounds the time spent on a module with a huge .bss. */
    MAX_SEARCHED_BYTES = 1 << 30
};

/* The largest plausible values of malloc_par's tcache_bins, tcache_max_bytes and arena_test. */
enum { TCACHE_SMALL_BINS = 64, MAX_TCACHE_MAX_BYTES = 8 << 20, MAX_ARENA_TEST = 1 << 16 };

/* The offsets of malloc_par's mmap_threshold and arena_test, the same in every release. */
enum { MMAP_THRESHOLD_OFFSET = 16, ARENA_TEST_OFFSET = 24 };

/* The offsets of the members of malloc_par that move from release to release. */
struct malloc_par_layout {
    unsigned n_mmaps, mmapped_mem, sbrk_base;
};

/* 2.17 to 2.23, which have max_total_mem before sbrk_base. */
static const struct malloc_par_layout with_total = {
    .n_mmaps = 40, .mmapped_mem = 56, .sbrk_base = 80};
/* 2.24 to 2.34. */
static const struct malloc_par_layout without_huge_pages = {
    .n_mmaps = 40, .mmapped_mem = 56, .sbrk_base = 72};
/* 2.36 and 2.41, which have thp_pagesize, hp_pagesize and hp_flags before n_mmaps. */
static const struct malloc_par_layout with_huge_pages = {
    .n_mmaps = 60, .mmapped_mem = 80, .sbrk_base = 96};
/* 2.43, which also has thp_mode. */
static const struct malloc_par_layout with_thp_mode = {
    .n_mmaps = 68, .mmapped_mem = 88, .sbrk_base = 104};

/* sizeof(heap_info): 2.31 has four words, and 2.36 adds `pagesize` and padding. */
enum { SHORT_HEAP_INFO = 32, LONG_HEAP_INFO = 48 };

struct search {
    const struct memory *memory;
    struct glibc *glibc;
    uint64_t bins;
    struct arena_tail tail;
};

/* A bin is a pair of links, fd and bk. In an empty bin both point at the bin itself, treated as a
 * chunk whose header would lie just before the links. */
static bool is_empty_bin(uint64_t address, const uint64_t *words)
{
    return words[0] == address - CHUNK_HEADER && words[1] == words[0];
}

/* Returns whether malloc_state's array of bins could start at `address`. */
static bool has_bins(const struct memory *memory, uint64_t address)
{
    uint64_t bins[BINS][2];
    size_t damaged = 0;
    if (!memory_read(memory, address, bins, sizeof bins))
        return false;
    for (size_t i = 0; i < BINS; i++)
        damaged +=
            !is_empty_bin(address + i * BIN_BYTES, bins[i]) &&
            (bins[i][0] < PAGE || bins[i][1] < PAGE || (bins[i][0] | bins[i][1]) % CHUNK_UNIT ||
             (bins[i][0] | bins[i][1]) >= ADDRESS_LIMIT);
    return damaged <= MAX_DAMAGED_BINS &&
           is_empty_bin(address + (BINS - 1) * BIN_BYTES, bins[BINS - 1]);
}

uint64_t arena_heap_info_size(const struct memory *memory, uint64_t arena)
{
    uint64_t header = arena % PAGE;
    return (header == SHORT_HEAP_INFO || header == LONG_HEAP_INFO) &&
                   memory_pointer(memory, arena - header) == arena
               ? header
               : 0;
}

/* Returns the offset of `bins` in malloc_state, or 0 if no known offset fits. Under the right
 * offset, `next` leads either back to this arena or to another arena that has its bins at the same
 * offset. */
static unsigned prove_bins_offset(const struct search *search)
{
    static const unsigned offsets[] = {BINS_WITH_FAST_BINS, BINS_WITHOUT, BINS_BEFORE_2_27};
    uint64_t next = search->tail.next, after[2];
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        uint64_t end = next + offsets[i] + BINS * BIN_BYTES;
        if (next == search->bins - offsets[i] ||
            (arena_heap_info_size(search->memory, next) &&
             has_bins(search->memory, next + offsets[i]) &&
             memory_read(search->memory, end, after, sizeof after) && !is_empty_bin(end, after)))
            return offsets[i];
    }
    return 0;
}

/* A visitor for memory_scan(), which stops at the main arena. glibc never uses the last bin, so
 * that bin is always empty. */
static bool match_last_bin(void *context, uint64_t address, const uint64_t *words)
{
    struct search *search = context;
    uint64_t bins = address - (BINS - 1) * BIN_BYTES;
    if (!is_empty_bin(address, words) || is_empty_bin(address + BIN_BYTES, words + 2) ||
        !has_bins(search->memory, bins))
        return true;
    search->bins = bins;
    memcpy(&search->tail, words + 2, sizeof search->tail);
    search->glibc->bins_offset = prove_bins_offset(search);
    return !search->glibc->bins_offset;
}

/* The four ints of malloc_par that start at n_mmaps. */
struct mmap_counters {
    uint32_t n_mmaps, n_mmaps_max, max_n_mmaps, no_dyn_threshold;
};

/* Returns whether `address` is a possible value of sbrk_base, which is null until the main arena
 * first grows. */
static bool is_sbrk_base(const struct search *search, uint64_t address)
{
    const struct mapping *mapping =
        mappings_find(&search->glibc->heap.scope->target->mappings, address);
    return search->tail.max_bytes ? mapping && !mapping_is_file(mapping) : !address;
}

/* Tests whether `first_break` is the address of `mp_.sbrk_base` under `layout`, and if so records
 * where `mp_` is. */
static bool fits_malloc_par(const struct search *search, uint64_t first_break,
                            struct malloc_par_layout layout)
{
    struct mmap_counters counters;
    uint64_t start = first_break - layout.sbrk_base;
    uint64_t arena_test = memory_pointer(search->memory, start + ARENA_TEST_OFFSET);
    uint64_t bytes[2]; /* mmapped_mem and max_mmapped_mem */
    if (!memory_read(search->memory, start + layout.n_mmaps, &counters, sizeof counters) ||
        !memory_read(search->memory, start + layout.mmapped_mem, bytes, sizeof bytes) ||
        !arena_test || arena_test > MAX_ARENA_TEST || counters.no_dyn_threshold > 1 ||
        counters.n_mmaps > counters.max_n_mmaps + 1 || (bytes[0] | bytes[1]) % CHUNK_UNIT ||
        bytes[1] >= ADDRESS_LIMIT || !counters.max_n_mmaps != !bytes[1] ||
        !is_sbrk_base(search, memory_pointer(search->memory, first_break)))
        return false;
    search->glibc->settings = start;
    search->glibc->first_break = first_break;
    search->glibc->mapped[0] =
        (struct mapped_counters){start + layout.n_mmaps, start + layout.mmapped_mem};
    return true;
}

/* Tries the layouts that can go with the arena's layout, which either has fastbins or does not. */
static bool fits_some_malloc_par(const struct search *search, uint64_t first_break)
{
    if (search->glibc->bins_offset == BINS_WITHOUT)
        return fits_malloc_par(search, first_break, with_thp_mode) ||
               fits_malloc_par(search, first_break, with_huge_pages);
    if (search->glibc->bins_offset == BINS_BEFORE_2_27)
        return fits_malloc_par(search, first_break, without_huge_pages) ||
               fits_malloc_par(search, first_break, with_total);
    return fits_malloc_par(search, first_break, without_huge_pages) ||
           fits_malloc_par(search, first_break, with_huge_pages);
}

/* Without a tcache, sbrk_base is the last member of malloc_par. It is recognized by its value:
 * sbrk_base plus the arena's system_mem is the end of the top chunk. */
static bool match_malloc_par_without_tcache(void *context, uint64_t address, const uint64_t *words)
{
    const struct search *search = context;
    uint64_t top = memory_pointer(search->memory, search->bins - TOP_BEFORE_BINS);
    return words[0] + search->tail.bytes !=
               top + chunk_size(memory_pointer(search->memory, top + CHUNK_OVERHEAD)) ||
           !fits_some_malloc_par(search, address);
}

/* Before 2.26, and where the main arena is not one piece or has never grown, malloc_par is
 * recognized by mmap_threshold and arena_test alone. */
static bool match_old_malloc_par(void *context, uint64_t address, const uint64_t *words)
{
    const struct search *search = context;
    uint64_t start = address - MMAP_THRESHOLD_OFFSET;
    return words[0] < PAGE || words[0] > 1ULL << 32 || words[0] % CHUNK_UNIT ||
           !(fits_malloc_par(search, start + with_total.sbrk_base, with_total) ||
             fits_malloc_par(search, start + without_huge_pages.sbrk_base, without_huge_pages));
}

/* Recognizes the members that follow sbrk_base: tcache_bins, tcache_max_bytes and tcache_count. */
static bool match_malloc_par(void *context, uint64_t address, const uint64_t *words)
{
    const struct search *search = context;
    uint64_t bins = words[0], largest = words[1], first_break = address - WORD;
    if (bins > TCACHE_SMALL_BINS || words[2] > UINT16_MAX ||
        largest + MIN_CHUNK_SIZE < bins * CHUNK_UNIT ||
        largest >
            (bins < TCACHE_SMALL_BINS ? bins * CHUNK_UNIT + MIN_CHUNK_SIZE : MAX_TCACHE_MAX_BYTES))
        return true;
    return !fits_some_malloc_par(search, first_break);
}

/* Of the releases with the old arena, only 2.26 has those members. Small numbers that follow
 * malloc_par in the others must not pass for them. */
static bool match_first_tcache(void *context, uint64_t address, const uint64_t *words)
{
    return words[0] != TCACHE_SMALL_BINS || match_malloc_par(context, address, words);
}

struct glibc_settings glibc_read_settings(const struct glibc *glibc, const struct memory *memory)
{
    struct glibc_settings settings = {0};
    settings.is_known = glibc->settings &&
                        memory_uint(memory, glibc->settings + MMAP_THRESHOLD_OFFSET, WORD,
                                    &settings.mmap_threshold) &&
                        memory_uint(memory, glibc->first_break, WORD, &settings.first_break);
    for (size_t i = 0; i < MAX_COPIES && glibc->mapped[i].count; i++) {
        uint64_t count, bytes;
        settings.is_known &= memory_uint(memory, glibc->mapped[i].count, 4, &count);
        settings.is_known &= memory_uint(memory, glibc->mapped[i].bytes, WORD, &bytes);
        settings.mapped_count += count;
        settings.mapped_bytes += bytes;
    }
    return settings;
}

bool glibc_find_in(const struct heap_scope *scope, const struct module *module, struct glibc *glibc)
{
    const struct memory *memory = &scope->target->memory;
    struct range data = module_data(module, &scope->target->mappings);
    struct search search = {.memory = memory, .glibc = glibc};
    *glibc = (struct glibc){.heap = {.scope = scope,
                                     .module = module->range,
                                     .profiling = PROFILING_NOT_BUILT,
                                     .is_proved = true}};
    data.end = MIN(data.end, data.start + MAX_SEARCHED_BYTES);
    memory_scan(memory, data, match_last_bin, &search);
    glibc->heap.anchor = search.bins;

    if (!glibc->bins_offset)
        return search.bins;
    bool is_old = glibc->bins_offset == BINS_BEFORE_2_27;
    glibc->main_arena = search.bins - glibc->bins_offset;
    glibc->heap.has_census = true;
    /* A count of threads is small, and counts the first thread from the start. Enterprise releases
     * have it in 2.17 too. */
    glibc->lacks_thread_count =
        is_old && (search.tail.threads >= PAGE || (!search.tail.threads && !search.tail.bytes));
    arena_tail_adjust(glibc, &search.tail);

    struct range near = {MAX(data.start, search.bins - MAX_MALLOC_PAR_DISTANCE),
                         MIN(data.end, search.bins + MAX_MALLOC_PAR_DISTANCE)};
    glibc->has_no_caches = starts_with(path_base(module->path), DEBUGGING_MALLOC);
    if (!glibc->has_no_caches)
        memory_scan(memory, near, is_old ? match_first_tcache : match_malloc_par, &search);
    glibc->has_no_caches |= is_old && !glibc->settings;
    if (glibc->has_no_caches)
        memory_scan(memory, near, match_malloc_par_without_tcache, &search);
    if (is_old && !glibc->settings)
        memory_scan(memory, near, match_old_malloc_par, &search);
    return search.tail.max_bytes || search.tail.next != glibc->main_arena ||
           glibc_read_settings(glibc, memory).mapped_count;
}
