#include "graph/leaks.h"

#include "base/bits.h"
#include "graph/described/described.h"
#include "graph/owners.h"
#include "graph/paths.h"
#include "profile/edit.h"

struct grouping_state {
    struct leak_set *set;
    struct intern *strings;
    const struct graph *graph;
    struct origins *origins;
    struct intern stacks; /* samples whose names agree share a group */
    struct intern keys;   /* beside the groups */
    struct map stack_of_sample, group_of_key;
};

static uint32_t stack_number(struct grouping_state *self, uint32_t sample)
{
    uint32_t *number = map_at(&self->stack_of_sample, sample);
    if (*number == NONE) {
        struct stack stack = origins_stack(self->origins, sample);
        *number = intern_bytes(&self->stacks, stack.at, stack.len * sizeof *stack.at);
    }
    return *number;
}

static void name_stack(struct grouping_state *self, struct leak_group *group)
{
    size_t from_site = origins_stack_from_site(self->origins, group->sample).len;
    struct stack stack = origins_stack(self->origins, group->sample);
    for (size_t i = 0; i < stack.len; i++)
        vec_push(&group->stack,
                 intern_copy(self->strings, names_text(&self->origins->names, stack.at[i])));
    group->site = stack.len - MIN(from_site, stack.len);
}

static uint32_t group_of(struct grouping_state *self, uint32_t object)
{
    const struct graph *graph = self->graph;
    const struct origin *origin = origins_find(self->origins, object);
    bool is_direct = graph->owner[object] >= graph->count;
    uint32_t stack = origin ? stack_number(self, origin->sample) : NONE;
    uint32_t *index =
        map_at(&self->group_of_key, key_pair(stack, 2 * graph->class_of[object] + is_direct));
    const struct object_class *class = graph_class(graph, object);
    enum evidence evidence = graph_type_info(graph, object)->evidence;
    if (*index == NONE) {
        /* The objects of a class that a runtime names are one group, whatever their sizes. */
        uint32_t size = graph_type_info(graph, object)->kind ? NONE : class->bare,
                 key[] = {stack, class->name, size, evidence, is_direct};
        *index = intern_bytes(&self->keys, key, sizeof key);
    }
    if (*index < self->set->groups.len)
        return *index;
    struct leak_group group = {
        .type = intern_copy(self->strings, classes_text(&graph->classes, class->name)),
        .evidence = evidence,
        .size = graph_size(graph, object),
        .is_direct = is_direct,
        .advice = is_described(graph, object) ? graph->described->rules->advice_on_leaks : NULL,
        .sample = origin ? origin->sample : NONE};
    if (origin)
        name_stack(self, &group);
    vec_push(&self->set->groups, group);
    return *index;
}

/* In the graph's order, each direct leak is followed by all that it owns. A direct leak that is
 * among the `targets` is the head of a cycle. */
static void count_objects(struct grouping_state *self, uint32_t first, uint32_t end,
                          const uint64_t *targets)
{
    const struct graph *graph = self->graph;
    for (uint32_t i = first, head = 0; i < end; i++) {
        uint32_t object = graph->order[i], index = group_of(self, object);
        struct leak_group *group = &vec_at(&self->set->groups, index);
        group->objects++;
        group->bytes += graph_size(graph, object);
        group->size = group->bytes / group->objects;
        group->cycles += group->is_direct && bits_has(targets, object);
        if (group->is_direct)
            head = index;
        else
            self->set->groups.at[head].indirect_bytes += graph_size(graph, object);
    }
    for (uint32_t i = first; i < end; i++) {
        uint32_t object = graph->order[i], index = group_of(self, object);
        struct leak_group *group = &vec_at(&self->set->groups, index);
        uint64_t size = graph_size(graph, object);
        if (examples_want(&group->examples, size, group->bytes))
            examples_offer(&group->examples, index_range(&graph->index, object).start, size,
                           group->bytes);
    }
}

static int by_bytes(const void *left, const void *right)
{
    const struct leak_group *a = left, *b = right;
    uint64_t of_a = a->bytes + a->indirect_bytes, of_b = b->bytes + b->indirect_bytes;
    return of_a != of_b ? COMPARE(of_b, of_a)
                        : COMPARE(a->examples.addresses[0], b->examples.addresses[0]);
}

static uint64_t similarity_key(const struct leak_group *group)
{
    return 2 * (hash_word((uintptr_t)group->type) + group->size) + group->is_direct;
}

/* A group that was not sampled gets the site of the largest sampled group of the same type, size
 * and directness. */
static void guess_sites(struct leak_set *leaks)
{
    CLEANUP(map_free) struct map likeliest = {0};
    for (uint32_t i = 0; i < leaks->groups.len; i++) {
        const struct leak_group *group = &leaks->groups.at[i];
        uint32_t *best = map_at(&likeliest, similarity_key(group));
        if (group->sample != NONE &&
            (*best == NONE || group->objects > leaks->groups.at[*best].objects))
            *best = i;
    }
    vec_each (group, &leaks->groups) {
        uint32_t best = map_get(&likeliest, similarity_key(group));
        if (group->sample == NONE && best != NONE)
            group->likely_site = vec_at(&leaks->groups.at[best].stack, leaks->groups.at[best].site);
    }
}

static bool is_in_focus(const struct leak_group *group, const regex_t *focus)
{
    bool matches = !focus || !regexec(focus, group->type, 0, NULL, 0) ||
                   (group->likely_site && !regexec(focus, group->likely_site, 0, NULL, 0));
    for (size_t i = 0; !matches && i < group->stack.len; i++)
        matches = !regexec(focus, group->stack.at[i], 0, NULL, 0);
    return matches;
}

static void add_up(struct leak_set *leaks, const regex_t *focus)
{
    size_t kept = 0;
    vec_each (group, &leaks->groups) {
        if (!is_in_focus(group, focus)) {
            vec_free(&group->stack);
            continue;
        }
        leaks->objects += group->objects;
        leaks->bytes += group->bytes;
        leaks->direct_objects += group->is_direct ? group->objects : 0;
        leaks->direct_bytes += group->is_direct ? group->bytes : 0;
        leaks->groups.at[kept++] = *group;
    }
    leaks->groups.len = kept;
}

static void fill_set(struct grouping_state self, uint32_t first, uint32_t end, const regex_t *focus)
{
    AUTO_FREE uint64_t *targets = owners_find_targets(self.graph, first, end);
    count_objects(&self, first, end, targets);
    intern_free(&self.stacks);
    intern_free(&self.keys);
    map_free(&self.stack_of_sample);
    map_free(&self.group_of_key);
    vec_sort(&self.set->groups, by_bytes);
    guess_sites(self.set);
    add_up(self.set, focus);
}

void leaks_group(struct leaks *leaks, const struct graph *graph, struct origins *origins,
                 const regex_t *focus)
{
    *leaks = (struct leaks){.live_objects = graph->count,
                            .live_bytes = graph->index.bytes,
                            .allocators = allocator_totals_copy(&graph->allocators),
                            .doubt = graph_doubt(graph)};
    struct grouping_state self = {
        .set = &leaks->lost, .strings = &leaks->strings, .graph = graph, .origins = origins};
    fill_set(self, graph->lost, graph->count, focus);
    self.set = &leaks->doubtful;
    fill_set(self, graph->reached, graph->lost, focus);
}

void leaks_into_profile(const struct leaks *leaks, struct profile *profile)
{
    AUTO_FREE struct sample *allocations = profile->samples.at;
    uint32_t unsampled = profile_add_marker(profile, FRAME_NOT_SAMPLED);
    profile->samples.at = NULL;
    profile->samples.len = profile->samples.cap = profile->values.len = 0;
    profile->types.len = INUSE_TYPES;
    profile->period = 0;
    profile->kind = PROFILE_OF_LEAKS;
    vec_each (group, &leaks->lost.groups) {
        struct sample sample = {.first_frame = (uint32_t)profile->frames.len, .depth = 2};
        if (group->sample != NONE && allocations) {
            sample = (struct sample){.first_frame = allocations[group->sample].first_frame,
                                     .depth = allocations[group->sample].depth};
        } else {
            AUTO_FREE char *name = text_format("%s%s", group->type, evidence_mark(group->evidence));
            vec_push(&profile->frames, profile_add_marker(profile, name));
            vec_push(&profile->frames, unsampled);
        }
        struct label label = {
            .key = profile_string(profile, "leak"),
            .text = profile_string(profile, group->is_direct ? "direct" : "indirect")};
        sample.labels = profile_add_labels(profile, (struct labels){&label, 1});
        int64_t *values = profile_add_sample(profile, sample);
        values[INUSE_OBJECTS] = (int64_t)group->objects;
        values[INUSE_SPACE] = (int64_t)group->bytes;
    }
    profile_prune(profile);
}
