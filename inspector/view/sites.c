#include "view/sites.h"

#include "profile/sampling.h"
#include "symbolize/module_notes.h"

struct counting {
    struct site site;
    size_t last_sample; /* One more than the last sample counted, so recursion counts once. */
    uint64_t heaviest, through_caller;
};

static int by_size(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    int order = COMPARE(llabs(b->flat.value), llabs(a->flat.value));
    if (!order)
        order = COMPARE(llabs(b->cumulative), llabs(a->cumulative));
    return order ? order : strcmp(a->name, b->name);
}

/* Gives each site the line at which most is allocated, or else the one that most passes through. */
static void place_sites(const struct sites *sites, const uint64_t *flat, const uint64_t *through,
                        struct counting *counts)
{
    const struct profile *profile = sites->names.profile;
    for (size_t i = 0; i < profile->locations.len; i++) {
        const struct location *location = &profile->locations.at[i];
        for (uint32_t line = 0; line < location->line_count; line++) {
            size_t at = sites->names.first.at[i] + line;
            struct counting *count = &counts[sites->names.ids.at[at]];
            /* The top bit lets any line that allocates outweigh every line that only calls. */
            uint64_t weight = flat[at] ? flat[at] | 1ULL << 63 : through[i] / 2;
            if (weight <= count->heaviest)
                continue;
            count->heaviest = weight;
            count->site.file =
                profile_text(profile, profile_line_function(profile, location, line)->file);
            count->site.line = profile->lines.at[location->first_line + line].number;
        }
    }
}

/* Returns the first named frame from `from` outwards, or NONE. Every thread starts in the C
 * library, so a name from there says nothing and is passed over. */
static uint32_t nearest_named(const struct names *names, const struct sample *sample, uint32_t from)
{
    const struct profile *profile = names->profile;
    for (uint32_t i = from; i < sample->depth; i++) {
        uint32_t index = profile_stack(profile, sample)[i];
        const struct location *location = &profile->locations.at[index];
        if (location->line_count && location->mapping != NONE &&
            !path_is_system_runtime(
                profile_text(profile, profile->mappings.at[location->mapping].path)) &&
            strcmp(names_text(names, names_at(names, index, 0)), "_start") != 0)
            return names_at(names, index, 0);
    }
    return NONE;
}

static void name_callers(const struct sites *sites, struct counting *counts)
{
    const struct profile *profile = sites->names.profile;
    CLEANUP(map_free) struct map pairs = {0};
    AUTO_VEC u64_vec sums = {0};
    vec_each (sample, &profile->samples) {
        struct stack_start start = wrappers_skip(&sites->wrappers, sample);
        uint32_t location = sample->depth ? profile_stack(profile, sample)[start.frame] : NONE;
        uint32_t caller = location == NONE || profile->locations.at[location].line_count
                              ? NONE
                              : nearest_named(&sites->names, sample, start.frame);
        if (caller == NONE)
            continue;
        uint32_t site = names_at(&sites->names, location, 0),
                 *pair = map_at(&pairs, key_pair(site, caller));
        if (*pair == NONE) {
            *pair = (uint32_t)sums.len;
            vec_push(&sums, 0);
        }
        uint64_t sum = vec_at(&sums, *pair) +=
            (uint64_t)llabs(profile_values(profile, sample)[profile->default_type]);
        if (sum > counts[site].through_caller) {
            counts[site].through_caller = sum;
            counts[site].site.named_caller = names_text(&sites->names, caller);
        }
    }
}

void sites_open(struct sites *sites, const struct profile *profile, const struct view *view)
{
    *sites = (struct sites){0};
    struct names *names = &sites->names;
    names_open(names, profile, view->by);
    wrappers_find(&sites->wrappers, profile, view);
    struct type_pair pair = sampling_pair(profile, profile->default_type);
    AUTO_FREE struct counting *counts = alloc_zeroed(names_count(names), sizeof *counts);
    AUTO_FREE uint64_t *flat = alloc_zeroed(names->ids.len, sizeof *flat);
    AUTO_FREE uint64_t *through = alloc_zeroed(profile->locations.len, sizeof *through);
    AUTO_VEC u32_vec stack = {0};

    for (size_t i = 0; i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];
        const uint32_t *frames = profile_stack(profile, sample);
        int64_t value = profile_values(profile, sample)[pair.type];
        if (!value)
            continue;
        struct stack_start start = wrappers_skip(&sites->wrappers, sample);
        names_of_stack(names, sample, start, &stack);
        for (size_t at = view->by == BY_THREAD ? stack.len - 1 : 0, first = at; at < stack.len;
             at++) {
            struct counting *count = &counts[stack.at[at]];
            /* What holds memory is the root of its path, and not the size at its end. */
            if (at == (profile->kind == PROFILE_OF_HOLDERS ? stack.len - 1 : first))
                tally_add(&count->site.flat, profile, sample, &pair);
            count->site.cumulative += count->last_sample == i + 1 ? 0 : value;
            count->last_sample = i + 1;
        }
        /* In a comparison, the later side's lines are the ones that still exist. */
        uint64_t weight = sample->is_base ? 1 : (uint64_t)llabs(value);
        if (sample->depth)
            flat[names->first.at[frames[start.frame]] + start.line] += weight;
        for (uint32_t frame = start.frame; frame < sample->depth; frame++)
            through[frames[frame]] += 2 * weight;
    }
    if (view_is_of_code(view)) {
        place_sites(sites, flat, through, counts);
        name_callers(sites, counts);
    }
    for (uint32_t id = 0; id < names_count(names); id++) {
        struct site site = counts[id].site;
        if (!counts[id].last_sample)
            continue;
        site.id = id;
        site.name = names_text(names, id);
        site.file = site.file ? site.file : "";
        vec_push(&sites->list, site);
        sites->total = (struct tally){
            sites->total.value + site.flat.value, sites->total.before + site.flat.before,
            sites->total.objects + site.flat.objects, sites->total.samples + site.flat.samples,
            sites->total.variance + site.flat.variance};
    }
    vec_sort(&sites->list, by_size);
}

char *site_label(const struct site *site)
{
    return site->named_caller ? text_format("%s, under %s", site->name, site->named_caller)
                              : text_copy(site->name);
}

void sites_close(struct sites *sites)
{
    names_close(&sites->names);
    wrappers_free(&sites->wrappers);
    vec_free(&sites->list);
}
