#include "heap/glibc/find.h"

#include "base/text.h"
#include "base/units.h"

enum { MAX_ODD_BINS = 8, NEAR = 16 << 10, MAX_SEARCHED = 1 << 30 };
enum {
    SMALL_CACHE_BINS = 64,
    MAX_CACHED_SIZE = 8 << 20,
    MAX_ARENAS_UNTESTED = 1 << 16,
    MMAP_THRESHOLD_OFFSET = 16,
    ARENA_TEST_OFFSET = 24
};

struct search {
    const struct memory *memory;
    struct glibc *glibc;
    uint64_t bins;
    struct arena_tail tail;
};

/* An empty bin points at where it would start if it were a chunk. */
static bool is_empty_bin(uint64_t address, const uint64_t *words)
{
    return words[0] == address - CHUNK_HEADER && words[1] == words[0];
}

static bool has_bins(const struct memory *memory, uint64_t address)
{
    uint64_t bins[BINS][2];
    size_t odd = 0;
    if (!memory_read(memory, address, bins, sizeof bins))
        return false;
    for (size_t i = 0; i < BINS; i++)
        odd += !is_empty_bin(address + i * BIN_BYTES, bins[i]) &&
               (bins[i][0] < PAGE || bins[i][1] < PAGE || (bins[i][0] | bins[i][1]) % CHUNK_UNIT ||
                (bins[i][0] | bins[i][1]) >= ADDRESS_LIMIT);
    return odd <= MAX_ODD_BINS && is_empty_bin(address + (BINS - 1) * BIN_BYTES, bins[BINS - 1]);
}

uint64_t arena_heap_header(const struct memory *memory, uint64_t arena)
{
    uint64_t header = arena % PAGE;
    return (header == 32 || header == 48) && memory_pointer(memory, arena - header) == arena
               ? header
               : 0;
}

/* The next arena is this one itself, or one with its bins in the same place. */
static unsigned prove_bins_offset(const struct search *search)
{
    static const unsigned offsets[] = {BINS_WITH_FAST_BINS, BINS_WITHOUT, BINS_BEFORE_2_27};
    uint64_t next = search->tail.next, after[2];
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        uint64_t end = next + offsets[i] + BINS * BIN_BYTES;
        if (next == search->bins - offsets[i] ||
            (arena_heap_header(search->memory, next) &&
             has_bins(search->memory, next + offsets[i]) &&
             memory_read(search->memory, end, after, sizeof after) && !is_empty_bin(end, after)))
            return offsets[i];
    }
    return 0;
}

/* The last bin is never used. */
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

/* These stand before the address of the first break. Huge pages added fields before them. */
struct counters {
    uint32_t count, limit, most, is_fixed;
};

/* It is set when the main arena first grows. */
static bool is_first_break(const struct search *search, uint64_t address)
{
    const struct mapping *mapping =
        mappings_find(&search->glibc->heap.scope->target->mappings, address);
    return search->tail.max_bytes ? mapping && !mapping_is_file(mapping) : !address;
}

static bool fits_settings(const struct search *search, uint64_t first_break, unsigned from_start,
                          unsigned from_counters)
{
    struct counters counters;
    uint64_t bytes[2],
        arena_test = memory_pointer(search->memory, first_break - from_start + ARENA_TEST_OFFSET);
    if (!memory_read(search->memory, first_break - from_counters, &counters, sizeof counters) ||
        !memory_read(search->memory, first_break - sizeof bytes, bytes, sizeof bytes) ||
        !arena_test || arena_test > MAX_ARENAS_UNTESTED || counters.is_fixed > 1 ||
        counters.count > counters.most + 1 || (bytes[0] | bytes[1]) % CHUNK_UNIT ||
        bytes[1] >= ADDRESS_LIMIT || !counters.most != !bytes[1] ||
        !is_first_break(search, memory_pointer(search->memory, first_break)))
        return false;
    search->glibc->settings = first_break - from_start;
    search->glibc->first_break = first_break;
    search->glibc->mapped[0] =
        (struct mapped_counters){first_break - from_counters, first_break - sizeof bytes};
    return true;
}

static bool fits_some_settings(const struct search *search, uint64_t first_break)
{
    if (search->glibc->bins_offset == BINS_WITHOUT)
        return fits_settings(search, first_break, 104, 36) ||
               fits_settings(search, first_break, 96, 36);
    return fits_settings(search, first_break, 72, 32) || fits_settings(search, first_break, 96, 36);
}

/* Without caches, the first break is the last of the settings. */
static bool match_settings_without_caches(void *context, uint64_t address, const uint64_t *words)
{
    const struct search *search = context;
    uint64_t top = memory_pointer(search->memory, search->bins - TOP_BEFORE_BINS);
    return words[0] + search->tail.bytes !=
               top + chunk_size(memory_pointer(search->memory, top + CHUNK_OVERHEAD)) ||
           !fits_some_settings(search, address);
}

/* The first break is followed by the number of a thread cache's bins, their largest size, and how
 * many objects each may hold. */
static bool match_settings(void *context, uint64_t address, const uint64_t *words)
{
    const struct search *search = context;
    uint64_t bins = words[0], largest = words[1], first_break = address - WORD;
    if (bins > SMALL_CACHE_BINS || words[2] > UINT16_MAX ||
        largest + MIN_CHUNK_SIZE < bins * CHUNK_UNIT ||
        largest > (bins < SMALL_CACHE_BINS ? bins * CHUNK_UNIT + MIN_CHUNK_SIZE : MAX_CACHED_SIZE))
        return true;
    return !fits_some_settings(search, first_break);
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
    data.end = MIN(data.end, data.start + MAX_SEARCHED);
    memory_scan(memory, data, match_last_bin, &search);
    glibc->heap.anchor = search.bins;

    glibc->is_too_old = glibc->bins_offset == BINS_BEFORE_2_27;
    if (!glibc->bins_offset || glibc->is_too_old)
        return search.bins;
    glibc->main_arena = search.bins - glibc->bins_offset;
    glibc->heap.has_census = true;
    glibc->has_no_caches = starts_with(path_base(module->path), DEBUGGING_MALLOC);
    /* Both are defined in one file, and a program's own data is not to pass for either. */
    memory_scan(
        memory,
        (struct range){MAX(data.start, search.bins - NEAR), MIN(data.end, search.bins + NEAR)},
        glibc->has_no_caches ? match_settings_without_caches : match_settings, &search);
    return search.tail.max_bytes || search.tail.next != glibc->main_arena ||
           glibc_read_settings(glibc, memory).mapped_count;
}
