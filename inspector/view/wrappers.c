/* A wrapper is told by its name, or by its habits: it does nothing but allocate, from few places in
 * its code, for several callers, and in sizes that follow the caller. */
#include "view/wrappers.h"

#include "base/text.h"
#include "profile/sampling.h"
#include "symbolize/trim.h"
#include "view/wrapper_names.h"

enum { MAX_LAYERS = 10, MAX_HIDDEN_HELPERS = 3, SEVERAL = 3 };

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

static void compile(regex_t *pattern, const char *text)
{
    if (regcomp(pattern, text, REG_EXTENDED | REG_NOSUB))
        out_of_memory();
}

static void add_usual(struct wrappers *wrappers)
{
    const struct profile *profile = wrappers->profile;
    CLEANUP(regfree) regex_t usual;
    compile(&usual, usual_wrappers);
    for (uint32_t i = 0; i < profile->functions.entries.len; i++)
        wrappers->functions[i] |=
            is_standard_library(profile_text(profile, profile_function(profile, i)->file)) ||
            matches(&usual, function_name(profile, i));
}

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

/* What was seen of a function, or of an address without a name, at the start of stacks. */
struct habits {
    uint32_t actor, location;
    struct few callers, sizes, places;
    size_t starts, further_out;
    uint64_t weight;
    bool is_helper; /* it has no name, and serves a known wrapper */
};

struct layer {
    struct wrappers *wrappers;
    regex_t known, likely;
    struct map by_actor;
    VEC(struct habits) list;
};

/* The name's string, or beyond the strings, the location. */
static uint32_t actor_at(const struct profile *profile, uint32_t index, uint32_t line)
{
    const struct location *location = &profile->locations.at[index];
    return location->line_count ? profile_line_function(profile, location, line)->name
                                : (uint32_t)profile->strings.entries.len + index;
}

static bool is_named(const struct profile *profile, uint32_t actor)
{
    return actor < profile->strings.entries.len;
}

static uint32_t caller_of(const struct profile *profile, const struct sample *sample,
                          struct stack_start start)
{
    const uint32_t *stack = profile_stack(profile, sample);
    if (start.line + 1 < profile->locations.at[stack[start.frame]].line_count)
        return actor_at(profile, stack[start.frame], start.line + 1);
    return start.frame + 1 < sample->depth ? actor_at(profile, stack[start.frame + 1], 0) : NONE;
}

/* A stripped library names what it exports, and not the static functions behind that. */
static bool serves_known_wrapper(const struct layer *layer, const struct sample *sample,
                                 uint32_t start)
{
    const struct profile *profile = layer->wrappers->profile;
    const uint32_t *stack = profile_stack(profile, sample);
    for (uint32_t i = start; i < MIN(sample->depth, start + 1 + MAX_HIDDEN_HELPERS); i++) {
        const struct location *location = &profile->locations.at[stack[i]];
        if (location->mapping != profile->locations.at[stack[start]].mapping)
            return false;
        if (location->line_count)
            return i > start &&
                   matches(&layer->known, profile_text(profile, actor_at(profile, stack[i], 0)));
    }
    return false;
}

static void observe(struct layer *layer, const struct sample *sample, struct type_pair pair)
{
    const struct profile *profile = layer->wrappers->profile;
    const int64_t *values = profile_values(profile, sample);
    struct stack_start start = wrappers_skip(layer->wrappers, sample);
    uint32_t location = profile_stack(profile, sample)[start.frame],
             actor = actor_at(profile, location, start.line),
             caller = caller_of(profile, sample, start);
    /* A stack of nothing but wrappers starts at its first again. */
    if (caller == NONE || layer->wrappers->leading[location] > start.line)
        return;
    uint32_t *index = map_at(&layer->by_actor, actor);
    if (*index == NONE) {
        *index = (uint32_t)layer->list.len;
        vec_push(&layer->list,
                 {actor, location, .is_helper = serves_known_wrapper(layer, sample, start.frame)});
    }
    struct habits *habits = &layer->list.at[*index];
    habits->starts++;
    habits->weight += (uint64_t)llabs(values[pair.type]);
    few_add(&habits->callers, caller);
    few_add(&habits->places, location);
    /* Sizes count as one within a power of two, since a mean moves with the sampling. */
    if (pair.objects != NONE && pair.bytes != NONE && values[pair.objects] && values[pair.bytes])
        few_add(&habits->sizes,
                (uint32_t)ilogb((double)values[pair.bytes] / (double)values[pair.objects]));
}

static bool acts_as_wrapper(const struct layer *layer, const struct habits *habits)
{
    const struct profile *profile = layer->wrappers->profile;
    bool has_sizes = habits->sizes.count >= SEVERAL;
    if (!is_named(profile, habits->actor))
        return has_sizes;
    if (matches(&layer->likely, profile_text(profile, habits->actor)))
        return habits->callers.count > 1 || habits->sizes.count > 1;
    /* One that is inlined has a place in each caller. */
    bool has_few_places =
        habits->places.count <= SEVERAL || profile->locations.at[habits->location].line_count > 1;
    return has_sizes && habits->callers.count >= SEVERAL && has_few_places;
}

/* A function that also calls others that allocate has work of its own. */
static void count_further_out(struct layer *layer)
{
    const struct profile *profile = layer->wrappers->profile;
    AUTO_FREE size_t *passes = alloc_zeroed(profile->locations.len, sizeof *passes);
    vec_each (sample, &profile->samples)
        for (uint32_t i = wrappers_skip(layer->wrappers, sample).frame + 1; i < sample->depth; i++)
            passes[profile_stack(profile, sample)[i]]++;
    for (uint32_t i = 0; i < profile->locations.len; i++) {
        for (uint32_t line = 0; passes[i] && line < MAX(profile->locations.at[i].line_count, 1);
             line++) {
            uint32_t index = map_get(&layer->by_actor, actor_at(profile, i, line));
            if (index != NONE)
                vec_at(&layer->list, index).further_out += passes[i];
        }
    }
}

static int by_weight(const void *left, const void *right)
{
    const struct habits *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->actor, b->actor);
}

/* Returns whether the innermost frames that are left had any wrapper among them. */
static bool peel(struct layer *layer, bool by_habit)
{
    struct wrappers *wrappers = layer->wrappers;
    const struct profile *profile = wrappers->profile;
    struct type_pair pair = sampling_pair(profile, profile->default_type);
    CLEANUP(map_free) struct map found = {0};
    map_clear(&layer->by_actor);
    layer->list.len = 0;
    vec_each (sample, &profile->samples)
        if (sample->depth)
            observe(layer, sample, pair);
    if (by_habit)
        count_further_out(layer);
    vec_sort(&layer->list, by_weight);
    vec_each (habits, &layer->list) {
        bool has_name = is_named(profile, habits->actor),
             is_known = has_name ? matches(&layer->known, profile_text(profile, habits->actor))
                                 : habits->is_helper;
        if (!is_known && !(by_habit && 4 * habits->further_out <= habits->starts &&
                           acts_as_wrapper(layer, habits)))
            continue;
        map_add(&found, habits->actor);
        wrappers->leading[habits->location] |= !has_name;
        if (!habits->is_helper)
            vec_push(&wrappers->unusual,
                     has_name
                         ? text_copy(profile_text(profile, habits->actor))
                         : profile_address_name(profile, &profile->locations.at[habits->location]));
    }
    for (uint32_t i = 0; i < profile->functions.entries.len; i++)
        wrappers->functions[i] |= map_get(&found, profile_function(profile, i)->name) != NONE;
    count_leading(wrappers);
    return found.len;
}

static void add_unusual(struct wrappers *wrappers, bool by_habit)
{
    struct layer layer = {.wrappers = wrappers};
    compile(&layer.known, known_wrappers);
    compile(&layer.likely, likely_wrappers);
    for (int i = 0; i < MAX_LAYERS && peel(&layer, by_habit); i++)
        continue;
    regfree(&layer.known);
    regfree(&layer.likely);
    map_free(&layer.by_actor);
    vec_free(&layer.list);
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
        add_usual(wrappers);
    count_leading(wrappers);
    if (passes_any && view->reach != REACH_USUAL && profile->samples.len)
        add_unusual(wrappers, view->reach == REACH_BY_HABIT);
}

void wrappers_free(struct wrappers *wrappers)
{
    free(wrappers->functions);
    free(wrappers->leading);
    texts_free(&wrappers->unusual);
}
