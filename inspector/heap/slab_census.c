#include "heap/slab_census.h"

#include "base/ranges.h"
#include "base/text.h"
#include "heap/presence.h"

/* This many pages put the error of an estimate near 1% of the address space that it covers. */
enum { PAGES_SAMPLED = 4096 };

static void count_slab(const struct slab_map *map, const struct slab *slab,
                       const struct slab_advice *advice, struct census *census)
{
    uint64_t live = slab_live(map, slab), cached = slab_cached(map, slab),
             bytes = slab->pages.end - slab->pages.start;
    struct usage *usage = census_cell(census, 0, slab->size);
    usage->live_objects += live;
    usage->cached_objects += cached;
    usage->bytes[STATE_LIVE] += live * slab->size;
    usage->bytes[SLAB_CACHED] += (cached - slab->shared) * slab->size;
    usage->bytes[SLAB_SHARED] += slab->shared * slab->size;
    usage->bytes[SLAB_VACANT] += (slab->slots - live - cached - slab->own) * slab->size;
    usage->bytes[SLAB_PADDING] += bytes - (slab->slots - slab->own) * slab->size;
    usage->allocated += slab->is_single ? live * bytes : (live + slab->own) * slab->size;
    usage->slabs += !slab->is_single;
    usage->slots += slab->is_single ? 0 : slab->slots;
    census_offer_extent(census, (struct census_extent){slab->pages.start, bytes, 0,
                                                       slab->is_single ? "object" : advice->slab});
}

/* Counts what has pages behind it as `state`, and the rest as unbacked. */
static void count_by_presence(const struct slab_map *map, const range_vec *ranges, size_t state,
                              struct census *census)
{
    uint64_t total = 0, present = presence_estimate(map->memory, ranges, PAGES_SAMPLED);
    vec_each (range, ranges)
        total += range->end - range->start;
    struct usage *usage = census_cell(census, 0, 0);
    usage->bytes[state] += present;
    usage->bytes[SLAB_UNBACKED] += total - present;
    usage->metadata += state == SLAB_METADATA ? present : 0;
}

static void count_outside_slabs(const struct slab_map *map, struct census *census)
{
    AUTO_VEC range_vec taken = {0};
    AUTO_VEC range_vec metadata = {0};
    AUTO_VEC range_vec idle = {0};
    vec_each (slab, &map->slabs)
        ranges_add(&taken, slab->pages);
    vec_each (range, &map->metadata)
        for (struct range rest = *range, part; ranges_next_outside(&taken, &rest, &part);)
            vec_push(&metadata, part);
    vec_append(&taken, metadata.at, metadata.len);
    ranges_merge(&taken);
    vec_each (region, &map->regions)
        for (struct range rest = *region, part; ranges_next_outside(&taken, &rest, &part);)
            vec_push(&idle, part);
    count_by_presence(map, &metadata, SLAB_METADATA, census);
    count_by_presence(map, &idle, SLAB_IDLE, census);
}

void slabs_add_fragmentation(struct census *census, size_t state, const char *slab)
{
    const struct census_cell *worst = census_largest_class(census, state);
    double bytes = (double)census->total.bytes[state];
    unsigned full = usage_percent_full(&worst->usage);
    char *sentence = text_format(
        "Fragmentation wastes %s inside %ss, most of all in the %s size class, whose %ss are %u%% "
        "full",
        human_bytes(bytes).text, slab, human_bytes((double)worst->size).text, slab, full);
    if (full < 50)
        text_append(&sentence, ": ", "a few survivors keep each %s from being freed.", slab);
    else
        text_append(&sentence, ": ", "many %ss each have a little room left.", slab);
    findings_add(&census->findings,
                 (struct finding){.code = "fragmentation", .bytes = bytes, .sentence = sentence});
}

static void add_findings(const struct slab_advice *advice, struct census *census)
{
    double idle = (double)census->total.bytes[SLAB_IDLE],
           cached = (double)usage_of_class(census->terms, &census->total, MEMORY_CACHED);
    slabs_add_fragmentation(census, SLAB_VACANT, advice->slab);
    findings_add(&census->findings,
                 (struct finding){
                     .code = "unreturned_pages",
                     .bytes = idle,
                     .sentence = text_format("Freed pages not yet returned to the system take %s.",
                                             human_bytes(idle).text),
                     .advice = text_copy(advice->for_idle)});
    findings_add(&census->findings,
                 (struct finding){.code = "thread_caches",
                                  .bytes = cached,
                                  .sentence = text_format("%s hold %s of freed objects.",
                                                          advice->cached, human_bytes(cached).text),
                                  .advice = text_copy(advice->for_cached)});
}

void slabs_count(const struct slab_map *map, const struct slab_advice *advice,
                 struct census *census)
{
    vec_each (slab, &map->slabs)
        count_slab(map, slab, advice, census);
    count_outside_slabs(map, census);
    vec_each (region, &map->regions)
        census_claim(census, *region);
    census->extents = map->slabs.len;
    fault_log_to_census(&map->log, census);
    census_add_up(census);
    add_findings(advice, census);
}
