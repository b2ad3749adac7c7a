#include "view/names.h"

#include "base/text.h"
#include "profile/sampling.h"

/* A path of holders can be as long as a linked list, and a cell of a table cannot. */
enum { MAX_PATH_LEN = 64 };

static char *line_name(const struct profile *profile, const struct location *location,
                       uint32_t index, enum grouping by)
{
    if (by == BY_LIBRARY) {
        uint32_t path =
            location->mapping == NONE ? 0 : profile->mappings.at[location->mapping].path;
        return text_copy(path ? path_base(profile_text(profile, path)) : FRAME_UNKNOWN);
    }
    const struct function *function =
        location->line_count ? profile_line_function(profile, location, index) : NULL;
    if (!function || !function->name)
        return profile_address_name(profile, location);
    const char *name = profile_text(profile, function->name);
    if (by != BY_LINE || !function->file)
        return text_copy(name);
    return text_format("%s %s:%u", name, path_base(profile_text(profile, function->file)),
                       profile->lines.at[location->first_line + index].number);
}

void names_open(struct names *names, const struct profile *profile, enum grouping by)
{
    *names = (struct names){.profile = profile, .by = by};
    intern_text(&names->table, FRAME_UNKNOWN);
    vec_each (location, &profile->locations) {
        vec_push(&names->first, (uint32_t)names->ids.len);
        for (uint32_t i = 0; i < MAX(location->line_count, 1); i++) {
            AUTO_FREE char *name = line_name(profile, location, i, by);
            vec_push(&names->ids, intern_text(&names->table, name));
        }
    }
    vec_push(&names->first, (uint32_t)names->ids.len);
    for (uint32_t set = 0; by == BY_THREAD && set < profile->label_sets.entries.len; set++) {
        const struct label *name =
            profile_find_label(profile, &(struct sample){.labels = set}, LABEL_THREAD);
        const struct label *uid =
            profile_find_label(profile, &(struct sample){.labels = set}, LABEL_THREAD_UID);
        const struct label *tid =
            profile_find_label(profile, &(struct sample){.labels = set}, LABEL_TID);
        uid = uid ? uid : tid;
        AUTO_FREE char *text = name  ? text_copy(profile_text(profile, name->text))
                               : uid ? text_format("[thread %lld]", (long long)uid->number)
                                     : text_copy(FRAME_UNKNOWN);
        vec_push(&names->of_labels, intern_text(&names->table, text));
    }
}

void names_close(struct names *names)
{
    intern_free(&names->table);
    vec_free(&names->ids);
    vec_free(&names->first);
    vec_free(&names->of_labels);
}

void names_of_stack(struct names *names, const struct sample *sample, struct stack_start start,
                    u32_vec *stack)
{
    const uint32_t *frames = profile_stack(names->profile, sample);
    stack->len = 0;
    for (uint32_t i = start.frame; i < sample->depth && stack->len < MAX_STACK_DEPTH;
         i++, start.line = 0) {
        uint32_t end = names->first.at[frames[i] + 1];
        for (uint32_t at = names->first.at[frames[i]] + start.line; at < end; at++)
            if (names->by != BY_LIBRARY || !stack->len || *vec_last(stack) != names->ids.at[at])
                vec_push(stack, names->ids.at[at]);
    }
    if (!stack->len)
        vec_push(stack, 0);
    if (names->by == BY_THREAD)
        vec_push(stack, names->of_labels.at[sample->labels]);
}

char *names_join(const struct names *names, struct stack stack, size_t most)
{
    char *joined = text_copy("");
    for (size_t i = 0; i < MIN(stack.len, most); i++)
        text_append(&joined, " < ", "%s", names_text(names, stack.at[i]));
    return joined;
}

char *names_join_path(const struct names *names, struct stack stack)
{
    char *joined = text_copy("");
    for (size_t i = stack.len; i-- && stack.len - i <= MAX_PATH_LEN;)
        text_append(&joined, "", "%s%s", names_text(names, stack.at[i]), i ? " > " : "");
    return joined;
}

void tally_add(struct tally *tally, const struct profile *profile, const struct sample *sample,
               const struct type_pair *pair)
{
    const int64_t *values = profile_values(profile, sample);
    struct support support = sampling_support(profile, sample, *pair);
    tally->value += values[pair->type];
    tally->before -= sample->is_base ? values[pair->type] : 0;
    tally->objects += pair->objects == NONE ? 0 : values[pair->objects];
    tally->samples += support.samples;
    tally->variance += support.variance;
}

bool tally_is_noise(const struct tally *tally)
{
    return fabs((double)tally->value) < sampling_noise(tally->variance);
}

bool tally_has_changed(const struct tally *tally)
{
    return fabs((double)tally->value) > sqrt(tally->variance) / 1000;
}

void stacks_group(struct stacks *stacks, struct names *names, const struct wrappers *wrappers)
{
    const struct profile *profile = names->profile;
    struct type_pair pair = sampling_pair(profile, profile->default_type);
    AUTO_VEC u32_vec stack = {0};
    *stacks = (struct stacks){0};
    vec_each (sample, &profile->samples) {
        if (!profile_values(profile, sample)[pair.type])
            continue;
        names_of_stack(names, sample,
                       wrappers ? wrappers_skip(wrappers, sample) : (struct stack_start){0},
                       &stack);
        uint32_t index = intern_bytes(&stacks->table, stack.at, stack.len * sizeof *stack.at);
        if (index == stacks->tallies.len)
            vec_push(&stacks->tallies, {0});
        tally_add(&stacks->tallies.at[index], profile, sample, &pair);
    }
}

void stacks_free(struct stacks *stacks)
{
    intern_free(&stacks->table);
    vec_free(&stacks->tallies);
}
