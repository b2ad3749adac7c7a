#include "report/census_findings.h"
#include "base/text.h"

#define MIN_TROUBLE 0x1p20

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
    unsigned full = usage_percent_full(&worst->usage, worst->size);
    return (struct cause){
        (double)all,
        text_format("Fragmentation wastes %s inside slabs, most of all in the %s size class, whose "
                    "slabs are %u%% full: %s.",
                    size(all).text, size(worst->size).text, full,
                    full < 50 ? "a few survivors keep each slab from being freed"
                              : "many slabs each have a little room left")};
}

static struct cause simple_cause(uint64_t bytes, const char *before, const char *after,
                                 const char *cure)
{
    return (struct cause){(double)bytes, text_format("%s%s%s%s%s.", before, size(bytes).text, after,
                                                     cure ? "; " : "", cure ? cure : "")};
}

static struct cause outside(const struct census *census)
{
    const struct census *last = census->next ? census->next : census;
    uint64_t resident = census_other_anonymous(census, true) + census->resident[AREA_STACKS],
             mapped = census_other_anonymous(census, false);
    AUTO_FREE char *allocators =
        text_format("%s%s%s", census->allocator, census->next ? " and " : "",
                    census->next ? last->allocator : "");
    if (census->knows_resident)
        return (struct cause){
            (double)resident,
            text_format("Memory outside %s keeps %s resident: thread stacks, direct mmap calls or "
                        "another allocator, none of which a heap profile sees.",
                        allocators, size(resident).text)};
    uint64_t written = MIN(census->written[AREA_ANONYMOUS], mapped);
    return (struct cause){
        (double)written,
        text_format("Anonymous memory outside %s maps %s, of which about %s holds data: direct "
                    "mmap calls or another allocator, which a heap profile does not see.",
                    allocators, size(mapped).text, size(written).text)};
}

static int by_bytes(const void *left, const void *right)
{
    return COMPARE(((const struct cause *)right)->bytes, ((const struct cause *)left)->bytes);
}

typedef VEC(struct cause) cause_vec;

static void add_causes_of_slabs(const struct census *census, cause_vec *causes)
{
    const uint64_t *bytes = census->total.bytes;
    vec_push(causes, fragmentation(census));
    vec_push(causes, simple_cause(bytes[USE_DIRTY] + bytes[USE_MUZZY],
                                  "Freed pages not yet returned to the system take ", "",
                                  census->cures[USE_DIRTY]));
    vec_push(causes,
             simple_cause(
                 bytes[USE_PADDING], "Padding around large and sampled objects takes ",
                 "; a large object starts part of the way into its first page, and a sampled one "
                 "has whole pages to itself",
                 NULL));
}

static struct cause other_allocator(const struct census *other)
{
    uint64_t bytes = other->knows_resident
                         ? other->resident[AREA_HEAP]
                         : other->mapped[AREA_HEAP] -
                               MIN(other->total.bytes[USE_RETAINED], other->mapped[AREA_HEAP]);
    return (struct cause){
        (double)bytes,
        text_format(
            "%s's malloc, which a heap profile does not see, %s %s, with %s in live objects.",
            other->allocator, other->knows_resident ? "keeps resident" : "maps", size(bytes).text,
            size(other->total.bytes[USE_LIVE]).text)};
}

/* A new vector, the largest first. `is_alone` unless another census speaks of the whole process. */
static cause_vec list_causes(const struct census *census, struct cause live, bool is_alone)
{
    const uint64_t *bytes = census->total.bytes;
    AUTO_FREE char *metadata = text_format("%s's own metadata takes ", census->allocator);
    cause_vec causes = {0};
    vec_push(&causes, live);
    if (census->terms->has_slabs)
        add_causes_of_slabs(census, &causes);
    else
        vec_push(&causes,
                 simple_cause(bytes[USE_PADDING], "The headers of objects take ", "", NULL));
    vec_push(&causes, simple_cause(bytes[USE_CACHED], "Thread caches hold ", " of freed objects",
                                   census->cures[USE_CACHED]));
    vec_push(&causes, simple_cause(bytes[USE_METADATA], metadata, "", NULL));
    if (is_alone) {
        vec_push(&causes, simple_cause(census->resident[AREA_FILES], "Mapped files keep ",
                                       " resident", NULL));
        vec_push(&causes, outside(census));
    }
    for (const struct census *other = census->next; other; other = other->next)
        vec_push(&causes, other_allocator(other));
    vec_sort(&causes, by_bytes);
    return causes;
}

static void add_conclusion(struct census *census, uint64_t weight, char *sentence)
{
    vec_push(&census->conclusions, sentence);
    vec_push(&census->weights, weight);
}

static void conclude(struct census *census, bool is_alone)
{
    struct cause live = live_objects(census);
    AUTO_VEC cause_vec causes = list_causes(census, live, is_alone);
    struct shortfall shortfall = census->shortfall;
    double doubt = (double)shortfall.bytes, first = vec_at(&causes, 0).bytes,
           second = vec_at(&causes, 1).bytes, largest = first;
    vec_each (trouble, &census->troubles)
        largest = MAX(largest, trouble->bytes);
    /* What is missing may belong to the second cause, and may have been charged to the first. */
    bool is_open = shortfall.is_unbounded ||
                   (doubt > 0 && largest - (largest > first ? first : second) <= 2 * doubt);
    texts_free(&census->conclusions);
    census->weights.len = 0;
    if (is_open)
        add_conclusion(
            census, UINT64_MAX,
            text_format("This census is partial, and what it lacks (%s) could change what "
                        "dominates; see the warnings.",
                        shortfall.is_unbounded ? "an unknown amount" : size(shortfall.bytes).text));
    /* An allocator's own troubles lead, since they are what can be cured. */
    vec_each (trouble, &census->troubles)
        if (!is_open && trouble->bytes >= MAX(largest / 5, MIN_TROUBLE) &&
            trouble->bytes >= 2 * doubt)
            add_conclusion(census, (uint64_t)trouble->bytes, text_copy(trouble->sentence));
    for (size_t i = 0; i < causes.len; i++) {
        if (!is_open && i < 3 && (!i || causes.at[i].bytes >= largest / 5) &&
            causes.at[i].bytes >= 2 * doubt)
            add_conclusion(
                census, causes.at[i].sentence == live.sentence ? 0 : (uint64_t)causes.at[i].bytes,
                causes.at[i].sentence);
        else
            free(causes.at[i].sentence);
    }
}

void census_conclude(struct census *census)
{
    if (census->is_unread) {
        add_conclusion(
            census, UINT64_MAX,
            text_format("The allocator is %s, and none of its memory can be told apart; the "
                        "largest mappings are below.",
                        census->allocator));
        return;
    }
    for (struct census *each = census; each; each = each->next)
        conclude(each, each == census);
}
