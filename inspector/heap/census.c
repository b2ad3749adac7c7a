#include "heap/census.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"
#include "profile/edit.h"

enum { RETAINED_SPACE = INUSE_TYPES };

static const struct census_terms usual_terms = {{"allocated", "thread cache", "slab waste",
                                                 "padding", "dirty", "muzzy", "retained",
                                                 "metadata"},
                                                {
                                                    "live objects, the allocator's own among them",
                                                    "freed, but kept for the thread",
                                                    "free regions of slabs that are partly used",
                                                    "around large and sampled objects",
                                                    "freed pages that are still resident",
                                                    "freed pages that the kernel may take",
                                                    "address space only; not resident",
                                                    "the allocator's bookkeeping",
                                                },
                                                true};

void census_init(struct census *census, const struct mappings *mappings)
{
    *census = (struct census){.mappings = mappings,
                              .terms = &usual_terms,
                              .claimed = alloc_zeroed(mappings->list.len, sizeof(uint64_t))};
}

static void free_own(struct census *census)
{
    intern_free(&census->strings);
    vec_each (trouble, &census->troubles)
        free(trouble->sentence);
    vec_free(&census->troubles);
    vec_free(&census->statistics);
    vec_free(&census->pages);
    vec_free(&census->others);
    vec_free(&census->cells);
    map_free(&census->cell_of_key);
    vec_free(&census->by_class);
    vec_free(&census->by_arena);
    vec_free(&census->largest);
    free(census->claimed);
    texts_free(&census->conclusions);
    vec_free(&census->weights);
    notes_free(&census->notes);
}

void census_free(struct census *census)
{
    free_own(census);
    for (struct census *other = census->next, *next; other; other = next) {
        next = other->next;
        free_own(other);
        free(other);
    }
}

static struct usage *cell(cell_vec *cells, struct map *index, unsigned arena, uint64_t size)
{
    uint32_t *at = map_at(index, size * 0x10000 + arena);
    if (*at == NONE) {
        *at = (uint32_t)cells->len;
        vec_push(cells, {.size = size, .arena = arena});
    }
    return &cells->at[*at].usage;
}

struct usage *census_cell(struct census *census, unsigned arena, uint64_t size)
{
    return cell(&census->cells, &census->cell_of_key, census->heaps * ARENAS_PER_HEAP + arena,
                size);
}

void census_claim(struct census *census, struct range pages)
{
    const struct mappings *mappings = census->mappings;
    ranges_add(&census->pages, pages);
    size_t rank = vec_rank(&mappings->list, range.start, pages.start);
    for (size_t i = rank ? rank - 1 : 0;
         i < mappings->list.len && mappings->list.at[i].range.start < pages.end; i++) {
        struct range range = mappings->list.at[i].range;
        if (range.end > pages.start)
            census->claimed[i] += MIN(range.end, pages.end) - MAX(range.start, pages.start);
    }
}

void census_offer_extent(struct census *census, struct census_extent extent)
{
    size_t at = census->largest.len;
    while (at && census->largest.at[at - 1].size < extent.size)
        at--;
    if (at == MAX_KEPT_SIZE)
        return;
    if (census->largest.len < MAX_KEPT_SIZE)
        vec_push(&census->largest, extent);
    memmove(census->largest.at + at + 1, census->largest.at + at,
            (census->largest.len - at - 1) * sizeof extent);
    census->largest.at[at] = extent;
}

static void add_usage(struct usage *sum, const struct usage *more)
{
    for (enum use use = 0; use < USES; use++)
        sum->bytes[use] += more->bytes[use];
    sum->live_objects += more->live_objects;
    sum->cached_objects += more->cached_objects;
    sum->slabs += more->slabs;
    sum->regions += more->regions;
    sum->allocated += more->allocated;
    sum->metadata += more->metadata;
}

static int by_place(const void *left, const void *right)
{
    const struct census_cell *a = left, *b = right;
    return a->arena != b->arena ? COMPARE(a->arena, b->arena) : COMPARE(a->size, b->size);
}

static int by_active_bytes(const void *left, const void *right)
{
    const struct census_cell *a = left, *b = right;
    int order = COMPARE(usage_active(&b->usage), usage_active(&a->usage));
    return order ? order : by_place(left, right);
}

static void sum_areas(struct census *census, const u64_vec *stacks, const uint64_t *resident)
{
    const struct mappings *mappings = census->mappings;
    AUTO_FREE bool *is_stack = alloc_zeroed(mappings->list.len, sizeof *is_stack);
    vec_each (address, stacks) {
        const struct mapping *mapping = mappings_find(mappings, *address);
        if (mapping)
            is_stack[mapping - mappings->list.at] = true;
    }
    census->knows_resident = resident;
    for (size_t i = 0; i < mappings->list.len; i++) {
        const struct mapping *mapping = &mappings->list.at[i];
        uint64_t size = mapping->range.end - mapping->range.start,
                 ours = MIN(census->claimed[i], size);
        enum area area = is_stack[i] || starts_with(mapping->path, "[stack") ? AREA_STACKS
                         : mapping_is_file(mapping)                          ? AREA_FILES
                                                                             : AREA_ANONYMOUS;
        census->mapped[AREA_HEAP] += ours;
        census->mapped[area] += mapping->access ? size - ours : 0; /* not guards and reservations */
        /* The kernel may have merged a mapping of the allocator's with a neighbour. */
        uint64_t present = resident ? resident[i] : 0;
        uint64_t share = (uint64_t)((double)present * ((double)ours / (double)size));
        census->resident[AREA_HEAP] += share;
        census->resident[area] += present - MIN(share, present);
    }
}

void census_finish(struct census *census, const u64_vec *stacks, const uint64_t *resident)
{
    CLEANUP(map_free) struct map classes = {0};
    CLEANUP(map_free) struct map arenas = {0};
    vec_sort(&census->cells, by_place);
    vec_each (part, &census->cells) {
        add_usage(&census->total, &part->usage);
        add_usage(cell(&census->by_arena, &arenas, part->arena, 0), &part->usage);
        if (part->size)
            add_usage(cell(&census->by_class, &classes, 0, part->size), &part->usage);
    }
    vec_sort(&census->by_class, by_active_bytes);
    vec_sort(&census->by_arena, by_active_bytes);
    sum_areas(census, stacks, resident);
}

uint64_t census_other_anonymous(const struct census *census, bool is_resident)
{
    uint64_t bytes = (is_resident ? census->resident : census->mapped)[AREA_ANONYMOUS];
    for (const struct census *other = census->next; other; other = other->next)
        bytes -= MIN(bytes, (is_resident ? other->resident : other->mapped)[AREA_HEAP]);
    return bytes;
}

static void add_census_sample(struct profile *profile, struct map *markers,
                              const struct census_cell *part, enum use use, const char *state)
{
    AUTO_FREE char *arena = text_format("arena %u", part->arena);
    AUTO_FREE char *size_class =
        text_format("%s: size class %llu", state, (unsigned long long)part->size);
    const char *names[] = {size_class, state, arena};
    struct label labels[] = {
        {profile_string(profile, "arena"), 0, part->arena, profile_string(profile, "id"), 0},
        {profile_string(profile, "state"), profile_string(profile, state), 0, 0, 0},
        {profile_string(profile, "bytes"), 0, (int64_t)part->size, profile_string(profile, "bytes"),
         0}};
    uint64_t objects = use == USE_LIVE     ? part->usage.live_objects
                       : use == USE_CACHED ? part->usage.cached_objects
                                           : 0;
    struct sample sample = {
        .first_frame = (uint32_t)profile->frames.len,
        .labels = profile_add_labels(profile, (struct labels){labels, part->size ? 3 : 2}),
        .sampled = objects};
    for (size_t i = !part->size; i < COUNT_OF(names); i++, sample.depth++) {
        uint32_t *location = map_at(markers, profile_string(profile, names[i]));
        if (*location == NONE)
            *location = profile_add_marker(profile, names[i]);
        vec_push(&profile->frames, *location);
    }
    int64_t *values = profile_add_sample(profile, sample);
    values[INUSE_OBJECTS] = (int64_t)objects;
    values[use == USE_RETAINED ? RETAINED_SPACE : INUSE_SPACE] = (int64_t)part->usage.bytes[use];
}

void census_to_profile(const struct census *census, struct profile *profile)
{
    CLEANUP(map_free) struct map markers = {0};
    profile_init_heap(profile, false, 0);
    profile->kind = PROFILE_OF_CENSUS;
    vec_push(&profile->types,
             {profile_string(profile, "retained_space"), profile_string(profile, "bytes")});
    notes_copy(&profile->notes, &census->notes);
    notes_add(&profile->notes, NOTE_CENSUS,
              "census: all of %s's memory by arena, state and size class; retained address space "
              "is not in use, and has a sample type of its own",
              census->allocator);
    vec_each (sentence, &census->conclusions)
        notes_add(&profile->notes, NOTE_CONCLUSION, CONCLUSION_KEY "%s", *sentence);
    if (notes_are_partial(&census->notes) && !census->shortfall.is_unbounded &&
        census->shortfall.bytes <= usage_active(&census->total) / 50)
        notes_add(&profile->notes, NOTE_NEARLY_WHOLE, "missing: no more than 2%% of the heap");
    if (census->next)
        notes_add(&profile->notes, NOTE_ALLOCATORS, "also: %s's malloc, which --allocator %s shows",
                  census->next->allocator, census->next->allocator);
    vec_each (part, &census->cells)
        for (enum use use = 0; use < USES; use++)
            if (part->usage.bytes[use])
                add_census_sample(profile, &markers, part, use, census->terms->names[use]);
}

static bool is_in_use(void *context, const struct profile *profile, const struct sample *sample)
{
    (void)context;
    const struct label *state = profile_find_label(profile, sample, "state");
    return !state ||
           strcmp(profile_text(profile, state->text), usual_terms.names[USE_RETAINED]) != 0;
}

void census_drop_retained_in_use(struct profile *profile)
{
    if (profile->kind == PROFILE_OF_CENSUS && profile->types.len == INUSE_TYPES)
        profile_filter(profile, is_in_use, NULL);
}
