#include "graph/type_groups.h"

struct grouper {
    struct type_groups *groups;
    const struct graph *graph;
    const struct paths *paths;
    uint32_t *of_name;         /* an index into the list, plus one */
    uint64_t *bytes_of_wholes; /* by name: without the parts, which are no examples */
};

static struct type_group *group_named(const struct grouper *self, uint32_t name)
{
    struct type_groups *groups = self->groups;
    if (!self->of_name[name]) {
        vec_push(&groups->list, {.name = intern_copy(&groups->strings,
                                                     classes_text(&self->graph->classes, name))});
        self->of_name[name] = (uint32_t)groups->list.len;
    }
    return &vec_at(&groups->list, self->of_name[name] - 1);
}

static void count_objects(const struct grouper *self)
{
    const struct graph *graph = self->graph;
    struct type_groups *groups = self->groups;
    AUTO_FREE uint64_t *counts = graph_count_by_class(graph);
    for (size_t i = 0; i < graph->classes.list.len; i++) {
        if (!counts[i])
            continue;
        const struct object_class *class = &graph->classes.list.at[i];
        const struct type_info *type_info = &graph->classes.type_infos.at[class->type_info];
        uint32_t name = classes_charged_name(&graph->classes, class);
        uint64_t wholes = type_info->form == OBJECT_PART ? 0 : counts[i],
                 bytes = counts[i] * class->size;
        struct type_group *group = group_named(self, name);
        group->objects += wholes;
        group->bytes += bytes;
        self->bytes_of_wholes[name] += wholes ? bytes : 0;
        group->of_evidence[type_info->evidence] += wholes;
        groups->typed_bytes += type_info->evidence ? bytes : 0;
        groups->guessed_bytes += type_info->evidence == EVIDENCE_LIKENESS ? bytes : 0;
    }
    vec_each (type_info, &graph->classes.type_infos) {
        if (!type_info->spare || !self->of_name[type_info->name])
            continue;
        group_named(self, type_info->name)->spare += type_info->spare;
        groups->spare_bytes += type_info->spare;
    }
}

static void choose_examples(const struct grouper *self)
{
    const struct graph *graph = self->graph;
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t name = graph_charged_name(graph, object);
        uint64_t size = graph_size(graph, object), all = self->bytes_of_wholes[name];
        struct examples *examples = &self->groups->list.at[self->of_name[name] - 1].examples;
        if (graph_type_info(graph, object)->form != OBJECT_PART &&
            examples_want(examples, size, all))
            examples_offer(examples, index_range(&graph->index, object).start, size, all);
    }
}

/* An object counts once for its own type, and once for each other type that dominates it. */
static void retain(const struct grouper *self, uint32_t object, uint32_t dominators, uint64_t bytes)
{
    const struct path_node *nodes = self->paths->nodes.at;
    uint32_t types[MAX_PATH_DEPTH + 1] = {graph_charged_name(self->graph, object)}, count = 1,
                                    own = self->paths->of_object[object];
    for (uint32_t node = graph_is_inside(self->graph, object) ? own : nodes[own].parent;
         node != NONE; node = nodes[node].parent) {
        bool is_new = nodes[node].own.objects && !nodes[node].is_mixed &&
                      (dominators >> nodes[node].depth & 1);
        for (uint32_t i = 0; is_new && i < count; i++)
            is_new = types[i] != nodes[node].main_type;
        if (is_new)
            types[count++] = nodes[node].main_type;
    }
    for (uint32_t i = 0; i < count; i++)
        group_named(self, types[i])->retained += bytes;
}

/* Some objects that have one node, one class and the same dominators. */
struct alike {
    uint32_t node, class, dominators, first, count;
};

static void retain_all(const struct grouper *self, const struct alike *alike)
{
    if (alike->count)
        retain(self, alike->first, alike->dominators,
               alike->count * graph_size(self->graph, alike->first));
}

/* Objects that are alike are counted in a small cache, and then charged together. */
static void add_retained(const struct grouper *self, const struct dominators *dominators)
{
    struct alike cache[1024] = {0};
    for (uint32_t object = 0; object < self->graph->count; object++) {
        struct alike now = {self->paths->of_object[object], self->graph->class_of[object],
                            dominators->of_object[object], object, 0},
                     *known = &cache[hash_word(key_pair(now.node, now.class) + now.dominators) %
                                     COUNT_OF(cache)];
        if (!known->count || known->node != now.node || known->class != now.class ||
            known->dominators != now.dominators) {
            retain_all(self, known);
            *known = now;
        }
        known->count++;
    }
    for (size_t i = 0; i < COUNT_OF(cache); i++)
        retain_all(self, &cache[i]);
}

static void add_holders(const struct grouper *self)
{
    const struct path_node *nodes = self->paths->nodes.at;
    size_t names = self->graph->classes.names.entries.len;
    AUTO_FREE uint32_t *largest = alloc_zeroed(names, sizeof *largest); /* a node, plus one */
    for (uint32_t i = 0; i < self->paths->nodes.len; i++) {
        uint32_t *known = &largest[nodes[i].main_type];
        if (nodes[i].own.objects && (!*known || nodes[i].own.bytes > nodes[*known - 1].own.bytes))
            *known = i + 1;
    }
    for (uint32_t name = 0; name < names; name++)
        if (largest[name])
            group_named(self, name)->holder = intern_take(
                &self->groups->strings, paths_join_fields(self->paths, largest[name] - 1, ""));
}

/* Returns a new set of the objects whose type is unknown, or only guessed. */
static uint64_t *find_untyped(const struct graph *graph)
{
    uint64_t *set = bits_new(graph->count);
    for (uint32_t object = 0; object < graph->count; object++) {
        const struct type_info *type_info = graph_type_info(graph, object);
        if (!type_info->name || type_info->evidence == EVIDENCE_LIKENESS)
            bits_add(set, object);
    }
    return set;
}

static void add_hiding_fields(const struct grouper *self)
{
    const struct graph *graph = self->graph;
    struct type_groups *groups = self->groups;
    CLEANUP(map_free) struct map index_of_field = {0};
    bool hides_any = false;
    vec_each (type_info, &graph->classes.type_infos)
        hides_any |= type_info->hidden_by;
    if (!hides_any)
        return;
    AUTO_FREE uint64_t *is_untyped = find_untyped(graph);
    AUTO_FREE uint32_t *hidden_by = alloc_table(graph->count, sizeof *hidden_by);
    for (uint32_t i = 0; i < graph->count; i++) {
        uint32_t later = graph_later(graph, i, AHEAD), object = graph->order[i];
        if (bits_has(is_untyped, later)) {
            __builtin_prefetch(&graph->class_of[later]);
            __builtin_prefetch(&graph->owner[later]);
        }
        if (!bits_has(is_untyped, object))
            continue;
        uint32_t owner = graph->owner[object];
        const struct type_info *type_info = graph_type_info(graph, object);
        uint32_t field =
            owner < graph->count && hidden_by[owner] ? hidden_by[owner] : type_info->hidden_by;
        uint32_t *index = (hidden_by[object] = field) ? map_at(&index_of_field, field) : NULL;
        if (index && *index == NONE) {
            *index = (uint32_t)groups->hiding.len;
            vec_push(&groups->hiding,
                     {.name = intern_copy(&groups->strings, classes_text(&graph->classes, field))});
        }
        if (index) {
            vec_at(&groups->hiding, *index).objects++;
            groups->hiding.at[*index].bytes += graph_size(graph, object);
        }
    }
}

static int by_bytes(const void *left, const void *right)
{
    const struct type_group *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : strcmp(a->name, b->name);
}

static int by_hidden_bytes(const void *left, const void *right)
{
    const struct hiding_field *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : strcmp(a->name, b->name);
}

void type_groups_rank(struct type_groups *groups, const struct paths *paths,
                      const struct dominators *dominators, const regex_t *focus)
{
    const struct graph *graph = paths->graph;
    *groups = (struct type_groups){.live_objects = graph->count,
                                   .live_bytes = graph->index.bytes,
                                   .allocators = allocator_totals_copy(&graph->allocators),
                                   .has_dwarf = graph->has_typed_roots};
    AUTO_FREE uint32_t *of_name = alloc_zeroed(graph->classes.names.entries.len, sizeof *of_name);
    AUTO_FREE uint64_t *of_wholes =
        alloc_zeroed(graph->classes.names.entries.len, sizeof *of_wholes);
    struct grouper self = {groups, graph, paths, of_name, of_wholes};
    count_objects(&self);
    choose_examples(&self);
    add_retained(&self, dominators);
    add_holders(&self);
    add_hiding_fields(&self);
    size_t kept = 0;
    vec_each (group, &groups->list)
        if (!focus || !regexec(focus, group->name, 0, NULL, 0))
            groups->list.at[kept++] = *group;
    groups->list.len = kept;
    vec_sort(&groups->list, by_bytes);
    vec_sort(&groups->hiding, by_hidden_bytes);
}

void type_groups_into_profile(const struct type_groups *groups, struct profile *profile)
{
    profile->kind = PROFILE_OF_TYPES;
    vec_each (group, &groups->list) {
        bool is_guess = group->of_evidence[EVIDENCE_LIKENESS] == group->objects;
        AUTO_FREE char *name = text_format(
            "%s%s", group->name, evidence_mark(is_guess ? EVIDENCE_LIKENESS : EVIDENCE_NONE));
        struct label type = {.key = profile_string(profile, LABEL_TYPE),
                             .text = profile_string(profile, group->name)};
        struct sample sample = {.first_frame = (uint32_t)profile->frames.len,
                                .depth = 1,
                                .labels = profile_add_labels(profile, (struct labels){&type, 1})};
        vec_push(&profile->frames, profile_add_marker(profile, name));
        int64_t *values = profile_add_sample(profile, sample);
        values[INUSE_OBJECTS] = (int64_t)group->objects;
        values[INUSE_SPACE] = (int64_t)group->bytes;
    }
}
