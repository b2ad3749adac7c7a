#include "graph/paths.h"

#include "base/text.h"

/* Beyond the first limit no frame is made below the first two of a path. Beyond the second, the
 * smallest are charged to their parents. */
enum { MAX_FRAMES = 1 << 19, MAX_FRAMES_KEPT = 1 << 15 };

struct folding {
    struct paths *paths;
    /* From a frame and the name of one. A frame leads to itself for each name that it has. */
    struct map next;
    uint32_t lost;
    bool has_mixed;
};

static uint32_t add_frame(struct paths *paths, struct path_frame frame)
{
    vec_push(&paths->frames, frame);
    return (uint32_t)paths->frames.len - 1;
}

static bool has_name(const struct folding *self, uint32_t frame, uint32_t name)
{
    return frame != NONE && map_get(&self->next, key_pair(frame, name)) == frame;
}

/* One size recurs along many paths by chance, but a step from one size to another that recurs is a
 * list or a tree of mixed nodes. Returns the frame where it was first taken, or NONE. */
static uint32_t find_repeat(const struct folding *self, uint32_t from, uint32_t from_name,
                            uint32_t name)
{
    const struct path_frame *frames = self->paths->frames.at;
    for (uint32_t frame = frames[from].parent;
         frame != NONE && !frames[frame].is_declared && !frames[from].is_declared;
         frame = frames[frame].parent)
        if (has_name(self, frame, name) &&
            (has_name(self, frame, from_name) || has_name(self, frames[frame].parent, from_name)))
            return frame;
    return NONE;
}

/* A type that recurs is a recursive structure. */
static uint32_t find_recursion(const struct folding *self, uint32_t from, uint32_t name)
{
    while (from != NONE && !has_name(self, from, name))
        from = self->paths->frames.at[from].parent;
    return from;
}

/* So is a field, whose objects may be of many types. They all go where it was first taken. */
static uint32_t find_first_holder(const struct paths *paths, uint32_t from, uint32_t label)
{
    for (uint32_t frame = from; label && frame != NONE; frame = paths->frames.at[frame].parent)
        if (paths->frames.at[frame].label == label)
            return paths->frames.at[frame].parent;
    return from;
}

static void absorb(struct folding *self, uint32_t into, uint32_t from)
{
    struct path_frame *frames = self->paths->frames.at;
    for (; from != into; from = frames[from].parent)
        *map_at(&self->next, key_pair(into, frames[from].name)) = into;
    frames[into].is_mixed = self->has_mixed = true;
}

static uint32_t step(struct folding *self, uint32_t from, uint32_t from_name, uint32_t object)
{
    struct paths *paths = self->paths;
    const struct kind *kind = graph_kind(paths->graph, object);
    uint32_t name = kind->frame, next = map_get(&self->next, key_pair(from, name));
    if (next != NONE)
        return next;
    const struct identity *identity = graph_identity(paths->graph, object);
    bool is_declared = identity->name && identity->evidence < EVIDENCE_PYTHON;
    uint32_t holder = find_first_holder(paths, from, kind->label);
    struct path_frame parent = vec_at(&paths->frames, holder);
    next = is_declared   ? find_recursion(self, from, name)
           : kind->label ? NONE
                         : find_repeat(self, from, from_name, name);
    next = next == NONE && holder != from ? map_get(&self->next, key_pair(holder, name)) : next;
    if (next != NONE) {
        if (!is_declared && !kind->label)
            absorb(self, next, from);
    } else if (parent.depth + 1 == MAX_PATH_DEPTH ||
               (paths->frames.len >= MAX_FRAMES && parent.depth)) {
        paths->frames.at[from].is_mixed = true;
        return from;
    } else {
        next = add_frame(paths, (struct path_frame){.parent = holder,
                                                    .depth = parent.depth + 1,
                                                    .name = name,
                                                    .is_declared = is_declared,
                                                    .has_type = identity->name != 0,
                                                    .label = kind->label,
                                                    .class = parent.class});
        *map_at(&self->next, key_pair(next, name)) = next;
        *map_at(&self->next, key_pair(holder, name)) = next;
    }
    return *map_at(&self->next, key_pair(from, name)) = next;
}

static uint32_t frame_of_root(struct folding *self, const struct root *root)
{
    uint32_t *frame = root ? &self->paths->of_root_name[root->name] : &self->lost;
    if (*frame == NONE)
        *frame =
            add_frame(self->paths, (struct path_frame){.parent = NONE,
                                                       .name = root ? root->name : NONE,
                                                       .class = root ? root->class : ROOT_CLASSES});
    return *frame;
}

static void label_objects(struct folding *self)
{
    const struct graph *graph = self->paths->graph;
    uint32_t *of_object = self->paths->of_object;
    for (uint32_t i = 0; i < graph->count; i++) {
        uint32_t far = graph_later(graph, i, 2 * AHEAD),
                 near = graph_owner_or_self(graph, graph_later(graph, i, AHEAD));
        __builtin_prefetch(&graph->owner[far]);
        __builtin_prefetch(&graph->kind[far]);
        __builtin_prefetch(&of_object[far], 1);
        __builtin_prefetch(&graph->kind[near]);
        __builtin_prefetch(&of_object[near]);
        uint32_t object = graph->order[i], owner = graph->owner[object];
        if (owner >= graph->count)
            of_object[object] =
                step(self, frame_of_root(self, graph_root_of(graph, object)), NONE, object);
        else if (graph_kind(graph, owner)->name == graph_kind(graph, object)->name)
            of_object[object] = of_object[owner];
        else
            of_object[object] =
                step(self, of_object[owner], graph_kind(graph, owner)->frame, object);
    }
}

static void add_up(struct paths *paths)
{
    const struct graph *graph = paths->graph;
    AUTO_FREE uint32_t *lead =
        alloc_zeroed(paths->frames.len, sizeof *lead); /* of the main type, in a running vote */
    vec_each (frame, &paths->frames) {
        frame->own = frame->held = (struct amount){0};
        frame->entries = 0;
    }
    for (uint32_t object = 0; object < graph->count; object++) {
        struct path_frame *frame = &vec_at(&paths->frames, paths->of_object[object]);
        uint32_t owner = graph->owner[object];
        __builtin_prefetch(&paths->of_object[graph_owner_or_self(graph, object + 2 * AHEAD)]);
        uint32_t *votes = &lead[paths->of_object[object]], type = graph_kind(graph, object)->name;
        frame->main_type = *votes ? frame->main_type : type;
        *votes = frame->main_type == type ? *votes + 1 : *votes - 1;
        frame->own.objects++;
        frame->own.bytes += graph_size(graph, object);
        frame->entries +=
            owner >= graph->count || paths->of_object[owner] != paths->of_object[object];
    }
    for (size_t i = paths->frames.len; i--;) {
        struct path_frame *frame = &paths->frames.at[i];
        frame->held = (struct amount){frame->held.objects + frame->own.objects,
                                      frame->held.bytes + frame->own.bytes};
        if (frame->parent == NONE)
            continue;
        paths->frames.at[frame->parent].held.objects += frame->held.objects;
        paths->frames.at[frame->parent].held.bytes += frame->held.bytes;
    }
}

static int descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static void prune(struct paths *paths)
{
    AUTO_VEC u64_vec sizes = {0};
    vec_each (frame, &paths->frames)
        vec_push(&sizes, frame->held.bytes);
    vec_sort(&sizes, descending);
    uint64_t too_small = vec_at(&sizes, MAX_FRAMES_KEPT);
    AUTO_FREE uint32_t *kept = alloc_zeroed(paths->frames.len, sizeof *kept);
    for (uint32_t i = 0; i < paths->frames.len; i++) {
        const struct path_frame *frame = &paths->frames.at[i];
        kept[i] = frame->depth <= 1 || frame->held.bytes > too_small ? i : kept[frame->parent];
    }
    for (uint32_t object = 0; object < paths->graph->count; object++)
        paths->of_object[object] = kept[paths->of_object[object]];
    add_up(paths);
}

void paths_open(struct paths *paths, const struct graph *graph)
{
    size_t names = graph->root_names.entries.len;
    *paths = (struct paths){.graph = graph,
                            .of_object = alloc_full_table(graph->count, sizeof *paths->of_object),
                            .of_root_name = alloc_zeroed(names, sizeof *paths->of_root_name)};
    memset(paths->of_root_name, 0xff, names * sizeof *paths->of_root_name);
    struct folding self = {.paths = paths, .lost = NONE};
    label_objects(&self);
    /* The first nodes of a mixed list were labelled before it had shown itself. */
    if (self.has_mixed)
        label_objects(&self);
    map_free(&self.next);
    add_up(paths);
    if (paths->frames.len > MAX_FRAMES_KEPT)
        prune(paths);
}

void paths_close(struct paths *paths)
{
    vec_free(&paths->frames);
    free(paths->of_object);
    free(paths->of_root_name);
}

char *paths_name(const struct paths *paths, uint32_t index)
{
    const struct path_frame *frame = &vec_at(&paths->frames, index);
    if (frame->parent == NONE)
        return text_copy(frame->name == NONE ? FRAME_UNREACHABLE
                                             : intern_get(&paths->graph->root_names, frame->name));
    const char *name = kinds_text(&paths->graph->kinds, frame->name);
    if (frame->is_mixed && (frame->has_type || frame->label))
        return text_format("%s and others", name);
    return text_copy(frame->is_mixed ? "mixed sizes" : name);
}

char *paths_join(const struct paths *paths, uint32_t frame, uint32_t start)
{
    char *joined = paths_name(paths, frame);
    while (paths->frames.at[frame].depth > start) {
        AUTO_FREE char *name = paths_name(paths, frame = paths->frames.at[frame].parent),
                       *rest = joined;
        joined = text_format("%s > %s", name, rest);
    }
    return joined;
}

/* A new string. Leaves `frame` at the root. */
static char *join_labels(const struct paths *paths, uint32_t *frame)
{
    const struct path_frame *frames = paths->frames.at;
    char *fields = text_copy("");
    for (; frames[*frame].parent != NONE; *frame = frames[*frame].parent) {
        AUTO_FREE char *rest = fields;
        fields = text_format("%s%s", kinds_text(&paths->graph->kinds, frames[*frame].label), rest);
    }
    return fields;
}

char *paths_join_briefly(const struct paths *paths, uint32_t frame)
{
    const struct path_frame *frames = paths->frames.at;
    uint32_t last = frame;
    while (frames[last].depth > 1 && !frames[last].label)
        last = frames[last].parent;
    AUTO_FREE char *fields = join_labels(paths, &(uint32_t){frames[last].parent}),
                   *rest = paths_join(paths, frame, frames[last].depth);
    return text_format("%s%s", fields, rest);
}

char *paths_join_fields(const struct paths *paths, uint32_t frame)
{
    AUTO_FREE char *fields = join_labels(paths, &frame);
    /* A root's name may go on to say where it is. */
    AUTO_FREE char *root = paths_name(paths, frame);
    const char *remark = ends_with(root, " (stack)")          ? strstr(root, " in ")
                         : ends_with(root, " (thread-local)") ? strrchr(root, ' ')
                                                              : NULL;
    if (*root == '[' && *fields)
        return text_format("%s %s", root, fields);
    remark = remark ? remark : root + strlen(root);
    return text_format("%.*s%s%s", (int)(remark - root), root, fields, remark);
}
