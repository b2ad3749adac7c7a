#include "heap/census.h"

#include <assert.h>

#include "base/ranges.h"
#include "profile/edit.h"

enum { MAX_EXTENTS_KEPT = 10, MAX_ARENA_NUMBER = 0xffff };

static struct usage *find_cell(cell_vec *cells, struct map *index, unsigned arena, uint64_t size)
{
    uint32_t *at = map_at(index, size * (MAX_ARENA_NUMBER + 1) + arena);
    if (*at == NONE) {
        *at = (uint32_t)cells->len;
        vec_push(cells, {.size = size, .arena = arena});
    }
    return &cells->at[*at].usage;
}

struct usage *census_cell(struct census *census, unsigned arena, uint64_t size)
{
    assert(arena <= MAX_ARENA_NUMBER);
    return find_cell(&census->cells, &census->cell_of_key, arena, size);
}

void census_claim(struct census *census, struct range pages)
{
    ranges_add(&census->pages, pages);
}

void census_offer_extent(struct census *census, struct census_extent extent)
{
    size_t at = census->largest.len;
    while (at && census->largest.at[at - 1].size < extent.size)
        at--;
    if (at == MAX_EXTENTS_KEPT)
        return;
    if (census->largest.len < MAX_EXTENTS_KEPT)
        vec_push(&census->largest, extent);
    memmove(census->largest.at + at + 1, census->largest.at + at,
            (census->largest.len - at - 1) * sizeof extent);
    census->largest.at[at] = extent;
}

size_t census_state_count(const struct census_terms *terms)
{
    size_t count = 0;
    while (count < MAX_STATES && terms->states[count].key)
        count++;
    return count;
}

uint64_t usage_of_class(const struct census_terms *terms, const struct usage *usage,
                        enum memory_class class)
{
    uint64_t bytes = 0;
    for (size_t state = 0; state < MAX_STATES; state++)
        bytes += terms->states[state].class == class ? usage->bytes[state] : 0;
    return bytes;
}

uint64_t usage_active(const struct census_terms *terms, const struct usage *usage)
{
    uint64_t bytes = 0;
    for (size_t state = 0; state < MAX_STATES; state++)
        bytes += terms->states[state].is_active ? usage->bytes[state] : 0;
    return bytes;
}

uint64_t usage_backed(const struct census_terms *terms, const struct usage *usage)
{
    uint64_t bytes = 0;
    for (size_t state = 0; state < MAX_STATES; state++)
        bytes += terms->states[state].class != MEMORY_UNBACKED ? usage->bytes[state] : 0;
    return bytes;
}

double usage_fullness(const struct usage *usage)
{
    uint64_t taken = MIN(usage->live_objects + usage->cached_objects, usage->slots);
    return usage->slots ? (double)taken / (double)usage->slots : 0;
}

unsigned usage_percent_full(const struct usage *usage)
{
    return (unsigned)(100 * usage_fullness(usage));
}

const struct census_cell *census_largest_class(const struct census *census, size_t state)
{
    static const struct census_cell none;
    const struct census_cell *largest = &none;
    vec_each (cell, &census->by_class)
        if (cell->usage.bytes[state] > largest->usage.bytes[state])
            largest = cell;
    return largest;
}

static void add_usage(struct usage *sum, const struct usage *more)
{
    for (size_t state = 0; state < MAX_STATES; state++)
        sum->bytes[state] += more->bytes[state];
    sum->live_objects += more->live_objects;
    sum->cached_objects += more->cached_objects;
    sum->slabs += more->slabs;
    sum->slots += more->slots;
    sum->allocated += more->allocated;
    sum->metadata += more->metadata;
}

static int by_arena_and_size(const void *left, const void *right)
{
    const struct census_cell *a = left, *b = right;
    return a->arena != b->arena ? COMPARE(a->arena, b->arena) : COMPARE(a->size, b->size);
}

static int by_active_bytes(const void *left, const void *right, void *terms)
{
    const struct census_cell *a = left, *b = right;
    int order = COMPARE(usage_active(terms, &b->usage), usage_active(terms, &a->usage));
    return order ? order : by_arena_and_size(left, right);
}

static void sort_by_active_bytes(cell_vec *cells, const struct census_terms *terms)
{
    if (cells->len)
        qsort_r(cells->at, cells->len, sizeof *cells->at, by_active_bytes, (void *)terms);
}

void census_add_up(struct census *census)
{
    assert(!census->by_arena.len && census->terms->states[STATE_LIVE].class == MEMORY_LIVE);
    CLEANUP(map_free) struct map classes = {0};
    CLEANUP(map_free) struct map arenas = {0};
    vec_sort(&census->cells, by_arena_and_size);
    map_free(&census->cell_of_key);
    vec_each (cell, &census->cells) {
        add_usage(&census->total, &cell->usage);
        add_usage(find_cell(&census->by_arena, &arenas, cell->arena, 0), &cell->usage);
        if (cell->size)
            add_usage(find_cell(&census->by_class, &classes, 0, cell->size), &cell->usage);
    }
    sort_by_active_bytes(&census->by_class, census->terms);
    sort_by_active_bytes(&census->by_arena, census->terms);
    ranges_merge(&census->pages);
}

void census_free(struct census *census)
{
    vec_free(&census->cells);
    vec_free(&census->pages);
    vec_free(&census->largest);
    vec_free(&census->statistics);
    vec_free(&census->pools);
    finding_vec_free(&census->findings);
    notes_free(&census->notes);
    vec_free(&census->by_class);
    vec_free(&census->by_arena);
    map_free(&census->cell_of_key);
    intern_free(&census->strings);
}

range_vec censuses_pages(const census_vec *censuses)
{
    range_vec pages = {0};
    vec_each (census, censuses)
        vec_append(&pages, census->pages.at, census->pages.len);
    ranges_merge(&pages);
    return pages;
}

void censuses_free(census_vec *censuses)
{
    vec_each (census, censuses)
        census_free(census);
    vec_free(censuses);
}

static bool is_in_use(void *context, const struct profile *profile, const struct sample *sample)
{
    (void)context;
    const struct label *state = profile_find_label(profile, sample, "state");
    return !state || strcmp(profile_text(profile, state->text), "retained") != 0;
}

void census_drop_retained_in_use(struct profile *profile)
{
    if (profile->kind == PROFILE_OF_CENSUS && profile->types.len == INUSE_TYPES)
        profile_filter(profile, is_in_use, NULL);
}
