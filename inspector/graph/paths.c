#include "graph/paths.h"

#include "base/sort.h"
#include "base/text.h"

/* These bound the time and the output for a heap without regular structure. Beyond MAX_NODES, no
 * node is made below the first two of a path. Beyond MAX_NODES_KEPT, the smallest nodes are charged
 * to their parents. */
enum { MAX_NODES = 1 << 19, MAX_NODES_KEPT = 1 << 15 };

struct folding {
    struct paths *paths;
    /* From a node and an object's name to the node of that object. A node leads to itself for each
     * name that it has. */
    struct map next;
    uint32_t lost;
    bool has_mixed;
};

static uint32_t add_node(struct paths *paths, struct path_node node)
{
    vec_push(&paths->nodes, node);
    return (uint32_t)paths->nodes.len - 1;
}

static bool has_name(const struct folding *self, uint32_t node, uint32_t name)
{
    return node != NONE && map_get(&self->next, key_pair(node, name)) == node;
}

/* One size recurs along many paths by chance. But if a step from one size to another recurs, that
 * is a list or a tree of mixed nodes. Returns the node where the step was first taken, or NONE. */
static uint32_t find_repeat(const struct folding *self, uint32_t from, uint32_t from_name,
                            uint32_t name)
{
    const struct path_node *nodes = self->paths->nodes.at;
    for (uint32_t node = nodes[from].parent;
         node != NONE && !nodes[node].is_declared && !nodes[from].is_declared;
         node = nodes[node].parent)
        if (has_name(self, node, name) &&
            (has_name(self, node, from_name) || has_name(self, nodes[node].parent, from_name)))
            return node;
    return NONE;
}

/* A declared type that recurs along a path is a recursive structure. Returns its first node, or
 * NONE. */
static uint32_t find_recursion(const struct folding *self, uint32_t from, uint32_t name)
{
    while (from != NONE && !has_name(self, from, name))
        from = self->paths->nodes.at[from].parent;
    return from;
}

/* A field that recurs is a recursive structure too, though its objects may be of many types.
 * Returns the node from which the field was first taken, or else `from`. */
static uint32_t find_first_holder(const struct paths *paths, uint32_t from, uint32_t label)
{
    for (uint32_t node = from; label && node != NONE; node = paths->nodes.at[node].parent)
        if (paths->nodes.at[node].label == label)
            return paths->nodes.at[node].parent;
    return from;
}

/* Makes `into` stand for all the nodes from `from` up to it. */
static void absorb(struct folding *self, uint32_t into, uint32_t from)
{
    struct path_node *nodes = self->paths->nodes.at;
    for (; from != into; from = nodes[from].parent)
        *map_at(&self->next, key_pair(into, nodes[from].name)) = into;
    nodes[into].is_mixed = self->has_mixed = true;
}

/* A type that an object names itself, or that is guessed, recurs along a path without being one
 * structure: a dictionary of dictionaries is two levels. */
static bool type_is_declared(const struct type_info *type_info)
{
    enum evidence evidence = type_info->evidence;
    return type_info->name && (evidence == EVIDENCE_VTABLE || evidence == EVIDENCE_DWARF ||
                               evidence == EVIDENCE_CONTAINER || evidence == EVIDENCE_GIVEN);
}

/* Returns the node for an object whose owner is in the node `from` and goes by `from_name`. That is
 * the node which this step has led to before, or an earlier node of the path if the step closes a
 * recursion, or else a new child. If there may be no more nodes, the object stays with its owner.
 */
static uint32_t step(struct folding *self, uint32_t from, uint32_t from_name, uint32_t object)
{
    struct paths *paths = self->paths;
    const struct object_class *class = graph_class(paths->graph, object);
    uint32_t name = class->path_name, next = map_get(&self->next, key_pair(from, name));
    if (next != NONE)
        return next;
    const struct type_info *type_info = graph_type_info(paths->graph, object);
    bool is_declared = type_is_declared(type_info);
    uint32_t holder = find_first_holder(paths, from, class->label);
    struct path_node parent = vec_at(&paths->nodes, holder);
    next = is_declared    ? find_recursion(self, from, name)
           : class->label ? NONE
                          : find_repeat(self, from, from_name, name);
    next = next == NONE && holder != from ? map_get(&self->next, key_pair(holder, name)) : next;
    if (next != NONE) {
        if (!is_declared && !class->label)
            absorb(self, next, from);
    } else if (parent.depth + 1 == MAX_PATH_DEPTH ||
               (paths->nodes.len >= MAX_NODES && parent.depth)) {
        paths->nodes.at[from].is_mixed = true;
        return from;
    } else {
        next = add_node(paths, (struct path_node){.parent = holder,
                                                  .depth = parent.depth + 1,
                                                  .name = name,
                                                  .is_declared = is_declared,
                                                  .has_type = type_info->name != 0,
                                                  .label = class->label,
                                                  .class = parent.class});
        *map_at(&self->next, key_pair(next, name)) = next;
        *map_at(&self->next, key_pair(holder, name)) = next;
    }
    return *map_at(&self->next, key_pair(from, name)) = next;
}

static uint32_t node_of_root(struct folding *self, const struct root *root)
{
    uint32_t *node = root ? &self->paths->of_root_name[root->name] : &self->lost;
    if (*node == NONE)
        *node =
            add_node(self->paths, (struct path_node){.parent = NONE,
                                                     .name = root ? root->name : NONE,
                                                     .class = root ? root->class : ROOT_CLASSES});
    return *node;
}

static bool shares_node_with_owner(const struct graph *graph, uint32_t object)
{
    if (graph->described && graph_type_info(graph, object)->kind)
        return graph_is_inside(graph, object);
    return graph_class(graph, graph->owner[object])->name == graph_class(graph, object)->name;
}

static inline void count_entry(struct paths *paths, uint32_t object)
{
    uint32_t owner = paths->graph->owner[object], node = paths->of_object[object];
    if (owner >= paths->graph->count || paths->of_object[owner] != node)
        paths->nodes.at[node].entries++;
}

static void label_objects(struct folding *self)
{
    const struct graph *graph = self->paths->graph;
    uint32_t *of_object = self->paths->of_object;
    vec_each (node, &self->paths->nodes)
        node->entries = 0;
    for (uint32_t i = 0; i < graph->count; i++) {
        uint32_t far = graph_later(graph, i, 2 * AHEAD),
                 near = graph_owner_or_self(graph, graph_later(graph, i, AHEAD));
        __builtin_prefetch(&graph->owner[far]);
        __builtin_prefetch(&graph->class_of[far]);
        __builtin_prefetch(&of_object[far], 1);
        __builtin_prefetch(&graph->class_of[near]);
        __builtin_prefetch(&of_object[near]);
        uint32_t object = graph->order[i], owner = graph->owner[object];
        if (owner >= graph->count)
            of_object[object] =
                step(self, node_of_root(self, graph_root_of(graph, object)), NONE, object);
        else if (shares_node_with_owner(graph, object))
            of_object[object] = of_object[owner];
        else
            of_object[object] =
                step(self, of_object[owner],
                     graph_is_inside(graph, owner) ? self->paths->nodes.at[of_object[owner]].name
                                                   : graph_class(graph, owner)->path_name,
                     object);
        count_entry(self->paths, object);
    }
}

static void add_up(struct paths *paths)
{
    const struct graph *graph = paths->graph;
    AUTO_FREE uint32_t *margins = alloc_zeroed(
        paths->nodes.len,
        sizeof *margins); /* the lead of each node's main type, in a Boyer-Moore majority vote */
    vec_each (node, &paths->nodes) {
        node->own = node->held = (struct amount){0};
        node->inside = 0;
    }
    for (uint32_t first = 0, end; first < graph->count; first = end) {
        end = paths_end_of_run(paths, first);
        struct path_node *node = &vec_at(&paths->nodes, paths->of_object[first]);
        uint32_t *margin = &margins[paths->of_object[first]], votes = end - first,
                 type = graph_class(graph, first)->name;
        for (uint32_t object = first; graph_is_inside(graph, first) && object < end; object++)
            votes -= graph->owner[object] < graph->count;
        node->inside += end - first - votes;
        if (node->main_type == type) {
            *margin += votes;
        } else if (votes <= *margin) {
            *margin -= votes;
        } else {
            node->main_type = type;
            *margin = votes - *margin;
        }
        node->own.objects += end - first;
        node->own.bytes += (end - first) * graph_size(graph, first);
    }
    for (size_t i = paths->nodes.len; i--;) {
        struct path_node *node = &paths->nodes.at[i];
        node->held = (struct amount){node->held.objects + node->own.objects,
                                     node->held.bytes + node->own.bytes};
        if (node->parent == NONE)
            continue;
        paths->nodes.at[node->parent].held.objects += node->held.objects;
        paths->nodes.at[node->parent].held.bytes += node->held.bytes;
    }
}

static void prune(struct paths *paths)
{
    AUTO_VEC u64_vec sizes = {0};
    vec_each (node, &paths->nodes)
        vec_push(&sizes, node->held.bytes);
    vec_sort(&sizes, compare_descending);
    uint64_t too_small = vec_at(&sizes, MAX_NODES_KEPT);
    AUTO_FREE uint32_t *kept = alloc_zeroed(paths->nodes.len, sizeof *kept);
    for (uint32_t i = 0; i < paths->nodes.len; i++) {
        const struct path_node *node = &paths->nodes.at[i];
        kept[i] = node->depth <= 1 || node->held.bytes > too_small ? i : kept[node->parent];
    }
    for (uint32_t object = 0; object < paths->graph->count; object++)
        paths->of_object[object] = kept[paths->of_object[object]];
    vec_each (node, &paths->nodes)
        node->entries = 0;
    for (uint32_t object = 0; object < paths->graph->count; object++)
        count_entry(paths, object);
    add_up(paths);
}

void paths_open(struct paths *paths, const struct graph *graph)
{
    size_t names = graph->root_names.list.len;
    *paths =
        (struct paths){.graph = graph,
                       .of_object = alloc_scattered_table(graph->count, sizeof *paths->of_object),
                       .of_root_name = alloc_zeroed(names, sizeof *paths->of_root_name)};
    memset(paths->of_root_name, 0xff, names * sizeof *paths->of_root_name);
    struct folding self = {.paths = paths, .lost = NONE};
    label_objects(&self);
    /* The first nodes of a mixed list were labelled before it had shown itself. */
    if (self.has_mixed)
        label_objects(&self);
    map_free(&self.next);
    add_up(paths);
    if (paths->nodes.len > MAX_NODES_KEPT)
        prune(paths);
}

void paths_close(struct paths *paths)
{
    vec_free(&paths->nodes);
    alloc_free(paths->of_object);
    alloc_free(paths->of_root_name);
}

char *paths_name(const struct paths *paths, uint32_t index)
{
    const struct path_node *node = &vec_at(&paths->nodes, index);
    if (node->parent == NONE)
        return text_copy(node->name == NONE
                             ? ROOT_UNREACHABLE
                             : root_names_text(&paths->graph->root_names, node->name));
    const char *name = classes_text(&paths->graph->classes, node->name);
    if (node->is_mixed && (node->has_type || node->label))
        return text_format("%s and others", name);
    return text_copy(node->is_mixed ? "mixed sizes" : name);
}

char *paths_join(const struct paths *paths, uint32_t node, uint32_t start)
{
    char *joined = paths_name(paths, node);
    while (paths->nodes.at[node].depth > start) {
        AUTO_FREE char *name = paths_name(paths, node = paths->nodes.at[node].parent),
                       *rest = joined;
        joined = text_format("%s > %s", name, rest);
    }
    return joined;
}

/* Returns a new string of the fields on the path, and leaves `node` at the root. */
static char *join_labels(const struct paths *paths, uint32_t *node)
{
    const struct path_node *nodes = paths->nodes.at;
    char *fields = text_copy("");
    for (; nodes[*node].parent != NONE; *node = nodes[*node].parent) {
        AUTO_FREE char *rest = fields;
        fields =
            text_format("%s%s", classes_text(&paths->graph->classes, nodes[*node].label), rest);
    }
    return fields;
}

char *paths_join_briefly(const struct paths *paths, uint32_t node)
{
    const struct path_node *nodes = paths->nodes.at;
    uint32_t last = node;
    while (nodes[last].depth > 1 && !nodes[last].label)
        last = nodes[last].parent;
    AUTO_FREE char *fields = join_labels(paths, &(uint32_t){nodes[last].parent}),
                   *rest = paths_join(paths, node, nodes[last].depth);
    return text_format("%s%s", fields, rest);
}

char *paths_join_fields(const struct paths *paths, uint32_t node, const char *last)
{
    AUTO_FREE char *fields = join_labels(paths, &node);
    text_append(&fields, "", "%s", last);
    uint32_t name = paths->nodes.at[node].name;
    static const struct root_name unreachable = {.subject = ROOT_UNREACHABLE,
                                                 .storage = STORAGE_OTHER};
    return root_name_with_fields(
        name == NONE ? &unreachable : &vec_at(&paths->graph->root_names.list, name), fields);
}
