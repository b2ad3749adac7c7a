/* A wrapper is recognized by its name, or by its behaviour: it does nothing but allocate, from few
 * places in its code, for several callers, and in sizes that follow the caller.
 *
 * Wrappers nest, as pstrdup calls palloc. So the search goes in rounds. Each round looks at the
 * innermost frame of each stack that is not yet known to be a wrapper. */
#include "view/wrappers.h"

#include "base/text.h"
#include "profile/sampling.h"
#include "symbolize/trim.h"
#include "view/wrapper_names.h"

enum {
    MAX_ROUNDS = 10,        /* Each round reads every sample, so this bounds the time. */
    MAX_HIDDEN_HELPERS = 3, /* More unnamed frames in a row are likely the program's own work. */
    SEVERAL = 3,            /* Ordinary functions often have two callers, or two sizes. */
};

static bool matches(const regex_t *pattern, const char *text)
{
    return pattern && !regexec(pattern, text, 0, NULL, 0);
}

static const char *function_name(const struct profile *profile, uint32_t function)
{
    return profile_text(profile, profile_function(profile, function)->name);
}

bool *functions_matching(const struct profile *profile, const regex_t *pattern)
{
    bool *result = alloc_zeroed(profile->functions.entries.len, sizeof *result);
    for (uint32_t i = 0; pattern && i < profile->functions.entries.len; i++)
        result[i] = matches(pattern, function_name(profile, i));
    return result;
}

/* Inlined parts of a standard library may have a bare name, but their file tells. */
static bool is_standard_library(const char *file)
{
    return starts_with(file, "/rustc/") || strstr(file, "/include/c++/") ||
           strstr(file, "/library/alloc/src/") || strstr(file, "/library/core/src/");
}

static void mark_runtime_wrappers(struct wrappers *wrappers)
{
    const struct profile *profile = wrappers->profile;
    CLEANUP(regfree) regex_t listed;
    wrapper_names_compile(&listed, WRAPPER_OF_RUNTIME);
    for (uint32_t i = 0; i < profile->functions.entries.len; i++)
        wrappers->functions[i] |=
            is_standard_library(profile_text(profile, profile_function(profile, i)->file)) ||
            matches(&listed, function_name(profile, i));
}

/* Brings `leading` up to date with the functions that have been marked. */
static void count_leading(struct wrappers *wrappers)
{
    const struct profile *profile = wrappers->profile;
    for (size_t i = 0; i < profile->locations.len; i++) {
        const struct location *location = &profile->locations.at[i];
        uint32_t *count = &wrappers->leading[i];
        while (*count < location->line_count &&
               wrappers->functions[profile->lines.at[location->first_line + *count].function])
            ++*count;
    }
}

struct stack_start wrappers_skip(const struct wrappers *wrappers, const struct sample *sample)
{
    const struct profile *profile = wrappers->profile;
    const uint32_t *stack = profile_stack(profile, sample);
    bool is_uncut =
        sample->depth > wrappers->allocator_frames && !profile->locations.at[stack[0]].line_count;
    uint32_t first = is_uncut ? wrappers->allocator_frames : 0;
    for (uint32_t frame = first; frame < sample->depth; frame++) {
        uint32_t leading = wrappers->leading[stack[frame]];
        if (leading < MAX(profile->locations.at[stack[frame]].line_count, 1))
            return (struct stack_start){frame, leading};
    }
    return (struct stack_start){first, 0};
}

/* Counts distinct values, up to one more than several. */
struct few {
    uint32_t values[SEVERAL + 1], count;
};

static void few_add(struct few *few, uint32_t value)
{
    for (uint32_t i = 0; i < few->count; i++)
        if (few->values[i] == value)
            return;
    if (few->count < COUNT_OF(few->values))
        few->values[few->count++] = value;
}

/* A site is a function, or an address that has no name. This is what one round saw of a site. */
struct call_stats {
    uint32_t site;     /* as site_at gives it */
    uint32_t location; /* where it was first seen */
    struct few callers, sizes, places;
    size_t starts;      /* how many stacks start in it */
    size_t further_out; /* how often it is further out in a stack */
    uint64_t weight;
    bool is_helper; /* It has no name, and a listed wrapper calls it. */
};

struct search {
    struct wrappers *wrappers;
    regex_t listed, hints;
    struct map by_site; /* to an index of `list`; each round fills both anew */
    VEC(struct call_stats) list;
};

/* Identifies the site of a location's line. A function goes by the index of its name among the
 * profile's strings, and an address by a number beyond those. */
static uint32_t site_at(const struct profile *profile, uint32_t index, uint32_t line)
{
    const struct location *location = &profile->locations.at[index];
    return location->line_count ? profile_line_function(profile, location, line)->name
                                : (uint32_t)profile->strings.entries.len + index;
}

static bool is_named(const struct profile *profile, uint32_t site)
{
    return site < profile->strings.entries.len;
}

static uint32_t caller_of(const struct profile *profile, const struct sample *sample,
                          struct stack_start start)
{
    const uint32_t *stack = profile_stack(profile, sample);
    if (start.line + 1 < profile->locations.at[stack[start.frame]].line_count)
        return site_at(profile, stack[start.frame], start.line + 1);
    return start.frame + 1 < sample->depth ? site_at(profile, stack[start.frame + 1], 0) : NONE;
}

/* A stripped library names what it exports, and not the static functions behind that. */
static bool serves_listed_wrapper(const struct search *search, const struct sample *sample,
                                  uint32_t start)
{
    const struct profile *profile = search->wrappers->profile;
    const uint32_t *stack = profile_stack(profile, sample);
    for (uint32_t i = start; i < MIN(sample->depth, start + 1 + MAX_HIDDEN_HELPERS); i++) {
        const struct location *location = &profile->locations.at[stack[i]];
        if (location->mapping != profile->locations.at[stack[start]].mapping)
            return false;
        if (location->line_count)
            return i > start &&
                   matches(&search->listed, profile_text(profile, site_at(profile, stack[i], 0)));
    }
    return false;
}

static void observe(struct search *search, const struct sample *sample, struct type_pair pair)
{
    const struct profile *profile = search->wrappers->profile;
    const int64_t *values = profile_values(profile, sample);
    struct stack_start start = wrappers_skip(search->wrappers, sample);
    uint32_t location = profile_stack(profile, sample)[start.frame],
             site = site_at(profile, location, start.line),
             caller = caller_of(profile, sample, start);
    /* A stack of nothing but wrappers starts at its first again. */
    if (caller == NONE || search->wrappers->leading[location] > start.line)
        return;
    uint32_t *index = map_at(&search->by_site, site);
    if (*index == NONE) {
        *index = (uint32_t)search->list.len;
        vec_push(&search->list,
                 {site, location, .is_helper = serves_listed_wrapper(search, sample, start.frame)});
    }
    struct call_stats *stats = &search->list.at[*index];
    stats->starts++;
    stats->weight += (uint64_t)llabs(values[pair.type]);
    few_add(&stats->callers, caller);
    few_add(&stats->places, location);
    /* Sizes count as one within a power of two, since a mean moves with the sampling. */
    if (pair.objects != NONE && pair.bytes != NONE && values[pair.objects] && values[pair.bytes])
        few_add(&stats->sizes,
                (uint32_t)ilogb((double)values[pair.bytes] / (double)values[pair.objects]));
}

static bool acts_as_wrapper(const struct search *search, const struct call_stats *stats)
{
    const struct profile *profile = search->wrappers->profile;
    bool has_sizes = stats->sizes.count >= SEVERAL;
    if (!is_named(profile, stats->site))
        return has_sizes;
    if (matches(&search->hints, profile_text(profile, stats->site)))
        return stats->callers.count > 1 || stats->sizes.count > 1;
    /* One that is inlined has a place in each caller. */
    bool has_few_places =
        stats->places.count <= SEVERAL || profile->locations.at[stats->location].line_count > 1;
    return has_sizes && stats->callers.count >= SEVERAL && has_few_places;
}

/* A function that also calls others that allocate has work of its own. */
static void count_further_out(struct search *search)
{
    const struct profile *profile = search->wrappers->profile;
    AUTO_FREE size_t *passes = alloc_zeroed(profile->locations.len, sizeof *passes);
    vec_each (sample, &profile->samples)
        for (uint32_t i = wrappers_skip(search->wrappers, sample).frame + 1; i < sample->depth; i++)
            passes[profile_stack(profile, sample)[i]]++;
    for (uint32_t i = 0; i < profile->locations.len; i++) {
        for (uint32_t line = 0; passes[i] && line < MAX(profile->locations.at[i].line_count, 1);
             line++) {
            uint32_t index = map_get(&search->by_site, site_at(profile, i, line));
            if (index != NONE)
                vec_at(&search->list, index).further_out += passes[i];
        }
    }
}

static int by_weight(const void *left, const void *right)
{
    const struct call_stats *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->site, b->site);
}

static bool is_wrapper(const struct search *search, const struct call_stats *stats,
                       enum wrapper_policy policy)
{
    const struct profile *profile = search->wrappers->profile;
    bool is_listed = is_named(profile, stats->site)
                         ? matches(&search->listed, profile_text(profile, stats->site))
                         : stats->is_helper;
    if (is_listed || policy == WRAPPERS_BY_NAME)
        return is_listed;
    bool has_own_work = 4 * stats->further_out > stats->starts;
    return !has_own_work && acts_as_wrapper(search, stats);
}

static void record_wrapper(struct wrappers *wrappers, const struct call_stats *stats)
{
    const struct profile *profile = wrappers->profile;
    if (is_named(profile, stats->site)) {
        vec_push(&wrappers->names, text_copy(profile_text(profile, stats->site)));
        return;
    }
    wrappers->leading[stats->location] = 1;
    if (!stats->is_helper)
        vec_push(&wrappers->names,
                 profile_address_name(profile, &profile->locations.at[stats->location]));
}

/* Returns whether the round found any wrapper. */
static bool run_round(struct search *search, enum wrapper_policy policy)
{
    struct wrappers *wrappers = search->wrappers;
    const struct profile *profile = wrappers->profile;
    struct type_pair pair = sampling_pair(profile, profile->default_type);
    CLEANUP(map_free) struct map found = {0};
    map_clear(&search->by_site);
    search->list.len = 0;
    vec_each (sample, &profile->samples)
        if (sample->depth)
            observe(search, sample, pair);
    if (policy == WRAPPERS_BY_NAME_OR_BEHAVIOUR)
        count_further_out(search);
    vec_sort(&search->list, by_weight);
    vec_each (stats, &search->list) {
        if (!is_wrapper(search, stats, policy))
            continue;
        map_add(&found, stats->site);
        record_wrapper(wrappers, stats);
    }
    for (uint32_t i = 0; i < profile->functions.entries.len; i++)
        wrappers->functions[i] |= map_get(&found, profile_function(profile, i)->name) != NONE;
    count_leading(wrappers);
    return found.len;
}

static void find_program_wrappers(struct wrappers *wrappers, enum wrapper_policy policy)
{
    struct search search = {.wrappers = wrappers};
    wrapper_names_compile(&search.listed, WRAPPER_OF_PROGRAM);
    wrapper_names_compile_hints(&search.hints);
    for (int i = 0; i < MAX_ROUNDS && run_round(&search, policy); i++)
        continue;
    regfree(&search.listed);
    regfree(&search.hints);
    map_free(&search.by_site);
    vec_free(&search.list);
}

void wrappers_find(struct wrappers *wrappers, const struct profile *profile,
                   const struct view *view)
{
    bool passes_any = !view->keep_wrappers && profile_is_of_allocations(profile);
    *wrappers = (struct wrappers){.profile = profile,
                                  .functions = functions_matching(profile, view->skip),
                                  .leading = alloc_zeroed(profile->locations.len, sizeof(uint32_t)),
                                  .allocator_frames = notes_find(&profile->notes, NOTE_UNCUT)
                                                          ? trim_guess_depth(profile)
                                                          : 0};
    if (passes_any && profile->functions.entries.len)
        mark_runtime_wrappers(wrappers);
    count_leading(wrappers);
    if (passes_any && profile->samples.len)
        find_program_wrappers(wrappers, view->wrapper_policy);
}

void wrappers_free(struct wrappers *wrappers)
{
    alloc_free(wrappers->functions);
    alloc_free(wrappers->leading);
    texts_free(&wrappers->names);
}
