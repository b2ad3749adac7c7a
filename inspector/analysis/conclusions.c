#include "analysis/conclusions.h"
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

static struct cause simple_cause(uint64_t bytes, const char *before, const char *after,
                                 const char *cure)
{
    return (struct cause){(double)bytes, text_format("%s%s%s%s%s.", before, size(bytes).text, after,
                                                     cure ? "; " : "", cure ? cure : "")};
}

static struct cause outside(const struct census *census)
{
    uint64_t resident = census->resident[AREA_ANONYMOUS] + census->resident[AREA_STACKS],
             mapped = census->mapped[AREA_ANONYMOUS];
    if (census->knows_resident)
        return (struct cause){
            (double)resident,
            text_format("Memory outside %s keeps %s resident: thread stacks, direct mmap calls or "
                        "another allocator, none of which a heap profile sees.",
                        census->allocator, size(resident).text)};
    return (struct cause){
        (double)mapped,
        text_format("Anonymous memory outside %s maps %s, not all of it resident: direct mmap "
                    "calls or another allocator, which a heap profile does not see.",
                    census->allocator, size(mapped).text)};
}

static int by_bytes(const void *left, const void *right)
{
    return COMPARE(((const struct cause *)right)->bytes, ((const struct cause *)left)->bytes);
}

void census_conclude(struct census *census)
{
    const uint64_t *bytes = census->total.bytes;
    AUTO_FREE char *metadata = text_format("%s's own metadata takes ", census->allocator);
    struct cause causes[] = {
        live_objects(census),
        fragmentation(census),
        simple_cause(bytes[USE_DIRTY] + bytes[USE_MUZZY],
                     "Freed pages not yet returned to the system take ", "",
                     census->cures[USE_DIRTY]),
        simple_cause(bytes[USE_CACHED], "Thread caches hold ", " of freed objects",
                     census->cures[USE_CACHED]),
        simple_cause(bytes[USE_PADDING], "Padding around large and sampled objects takes ",
                     ", mostly untouched; each sampled object has whole pages to itself", NULL),
        simple_cause(bytes[USE_METADATA], metadata, "", NULL),
        simple_cause(census->resident[AREA_FILES], "Mapped files keep ", " resident", NULL),
        outside(census),
    };
    qsort(causes, COUNT_OF(causes), sizeof *causes, by_bytes);
    struct shortfall shortfall = census->shortfall;
    double doubt = (double)shortfall.bytes;
    /* What is missing may belong to the second cause, and may have been charged to the first. */
    bool is_open =
        shortfall.is_unbounded || (doubt > 0 && causes[0].bytes - causes[1].bytes <= 2 * doubt);
    if (is_open)
        vec_push(
            &census->conclusions,
            text_format("This census is partial, and what it lacks (%s) could change what "
                        "dominates; see the warnings.",
                        shortfall.is_unbounded ? "an unknown amount" : size(shortfall.bytes).text));
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (!is_open && i < 3 && causes[i].bytes >= causes[0].bytes / 5 &&
            causes[i].bytes >= 2 * doubt)
            vec_push(&census->conclusions, causes[i].sentence);
        else
            free(causes[i].sentence);
    }
}
