#include "analysis/census.h"
#include "base/text.h"

struct cause {
    double bytes;
    char *sentence;
};

static const struct census_cell *worst_class(const struct census *census, enum use use)
{
    static const struct census_cell none;
    const struct census_cell *worst = &none;
    vec_each (part, &census->by_class)
        if (part->usage.bytes[use] > worst->usage.bytes[use])
            worst = part;
    return worst;
}

static struct short_text size(uint64_t bytes)
{
    return human_bytes((double)bytes);
}

static struct cause live_objects(const struct census *census)
{
    const struct census_cell *worst = worst_class(census, USE_LIVE);
    uint64_t all = census->total.bytes[USE_LIVE], part = worst->usage.bytes[USE_LIVE];
    return (struct cause){
        (double)all,
        text_format("Live objects take %s; %s%.0f%% of that is %s object%s of the %s size class.",
                    size(all).text, 2 * part < all ? "no size dominates, and at most " : "",
                    100.0 * (double)part / (double)MAX(all, 1),
                    human_count((double)worst->usage.live_objects).text,
                    plural(worst->usage.live_objects), size(worst->size).text)};
}

static struct cause fragmentation(const struct census *census)
{
    const struct census_cell *worst = worst_class(census, USE_SLAB_WASTE);
    uint64_t all = census->total.bytes[USE_SLAB_WASTE];
    return (struct cause){
        (double)all,
        text_format("Fragmentation wastes %s inside slabs, most of all in the %s size class, whose "
                    "slabs are %.0f%% full: a few survivors keep each slab from being freed.",
                    size(all).text, size(worst->size).text,
                    100 * usage_fullness(&worst->usage, worst->size))};
}

static struct cause simple_cause(uint64_t bytes, const char *before, const char *after)
{
    return (struct cause){(double)bytes, text_format("%s%s%s", before, size(bytes).text, after)};
}

static struct cause outside(const struct census *census)
{
    if (census->knows_resident)
        return simple_cause(census->resident[AREA_ANONYMOUS] + census->resident[AREA_STACKS],
                            "Memory outside jemalloc keeps ",
                            " resident: thread stacks, direct mmap calls or another allocator, "
                            "none of which a heap profile sees.");
    return simple_cause(census->mapped[AREA_ANONYMOUS], "Anonymous memory outside jemalloc maps ",
                        ", not all of it resident: direct mmap calls or another allocator, which a "
                        "heap profile does not see.");
}

static int by_bytes(const void *left, const void *right)
{
    return COMPARE(((const struct cause *)right)->bytes, ((const struct cause *)left)->bytes);
}

void census_conclude(struct census *census)
{
    const uint64_t *bytes = census->total.bytes;
    struct cause causes[] = {
        live_objects(census),
        fragmentation(census),
        simple_cause(bytes[USE_DIRTY] + bytes[USE_MUZZY],
                     "Freed pages not yet returned to the system take ",
                     "; background_thread:true or a lower dirty_decay_ms returns them sooner."),
        simple_cause(bytes[USE_CACHED], "Thread caches hold ",
                     " of freed objects; fewer threads or a lower tcache_max hold less."),
        simple_cause(bytes[USE_PADDING], "Padding around large and sampled objects takes ",
                     ", mostly untouched; each sampled object has whole pages to itself."),
        simple_cause(bytes[USE_METADATA], "jemalloc's own metadata takes ", "."),
        simple_cause(census->resident[AREA_FILES], "Mapped files keep ", " resident."),
        outside(census),
    };
    qsort(causes, COUNT_OF(causes), sizeof *causes, by_bytes);
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (i < 3 && causes[i].bytes >= causes[0].bytes / 5)
            vec_push(&census->conclusions, causes[i].sentence);
        else
            free(causes[i].sentence);
    }
}
