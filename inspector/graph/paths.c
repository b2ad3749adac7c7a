#include "graph/paths.h"

#include "base/text.h"

/* Beyond the first limit no frame is made below the first two of a path. Beyond the second, the
 * smallest are charged to their parents. */
enum { MOST_FRAMES = 1 << 19, MOST_FRAMES_KEPT = 1 << 15 };

struct folding {
    struct paths *paths;
    struct map
        next; /* from a frame and a kind; a frame leads to itself for each kind that it has */
    uint32_t lost;
    bool has_mixed;
};

static uint32_t add_frame(struct paths *paths, struct path_frame frame)
{
    vec_push(&paths->frames, frame);
    return (uint32_t)paths->frames.len - 1;
}

static bool has_kind(const struct folding *self, uint32_t frame, uint32_t kind)
{
    return frame != NONE && map_get(&self->next, key_pair(frame, kind)) == frame;
}

/* One size recurs along many paths by chance, but a step from one size to another that recurs is a
 * list or a tree of mixed nodes. Returns the frame where it was first taken, or NONE. */
static uint32_t find_repeat(const struct folding *self, uint32_t from, uint32_t from_kind,
                            uint32_t kind)
{
    const struct path_frame *frames = self->paths->frames.at;
    for (uint32_t frame = frames[from].parent; frame != NONE; frame = frames[frame].parent)
        if (has_kind(self, frame, kind) &&
            (has_kind(self, frame, from_kind) || has_kind(self, frames[frame].parent, from_kind)))
            return frame;
    return NONE;
}

static void absorb(struct folding *self, uint32_t into, uint32_t from)
{
    struct path_frame *frames = self->paths->frames.at;
    for (; from != into; from = frames[from].parent)
        *map_at(&self->next, key_pair(into, frames[from].kind)) = into;
    frames[into].is_mixed = self->has_mixed = true;
}

static uint32_t step(struct folding *self, uint32_t from, uint32_t from_kind, uint32_t kind)
{
    uint32_t next = map_get(&self->next, key_pair(from, kind));
    if (next != NONE)
        return next;
    struct paths *paths = self->paths;
    struct path_frame parent = vec_at(&paths->frames, from);
    if ((next = find_repeat(self, from, from_kind, kind)) != NONE) {
        absorb(self, next, from);
    } else if (parent.depth + 1 == MOST_PATH_DEPTH ||
               (paths->frames.len >= MOST_FRAMES && parent.depth)) {
        paths->frames.at[from].is_mixed = true;
        return from;
    } else {
        next = add_frame(paths, (struct path_frame){.parent = from,
                                                    .depth = parent.depth + 1,
                                                    .kind = kind,
                                                    .class = parent.class});
        *map_at(&self->next, key_pair(next, kind)) = next;
    }
    return *map_at(&self->next, key_pair(from, kind)) = next;
}

static uint32_t frame_of_root(struct folding *self, const struct root *root)
{
    uint32_t *frame = root ? &self->paths->of_root_name[root->name] : &self->lost;
    if (*frame == NONE)
        *frame =
            add_frame(self->paths, (struct path_frame){.parent = NONE,
                                                       .kind = root ? root->name : NONE,
                                                       .class = root ? root->class : ROOT_CLASSES});
    return *frame;
}

static void label_objects(struct folding *self)
{
    const struct graph *graph = self->paths->graph;
    uint32_t *of_object = self->paths->of_object;
    for (uint32_t i = 0; i < graph->count; i++) {
        uint32_t object = graph->order[i], owner = graph->owner[object], kind = graph->kind[object];
        if (owner >= graph->count)
            of_object[object] =
                step(self, frame_of_root(self, graph_root_of(graph, object)), NONE, kind);
        else if (graph->kind[owner] == kind)
            of_object[object] = of_object[owner];
        else
            of_object[object] = step(self, of_object[owner], graph->kind[owner], kind);
    }
}

static void add_up(struct paths *paths)
{
    const struct graph *graph = paths->graph;
    vec_each (frame, &paths->frames) {
        frame->own = frame->held = (struct amount){0};
        frame->entries = 0;
    }
    for (uint32_t object = 0; object < graph->count; object++) {
        struct path_frame *frame = &vec_at(&paths->frames, paths->of_object[object]);
        uint32_t owner = graph->owner[object];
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
    uint64_t too_small = vec_at(&sizes, MOST_FRAMES_KEPT);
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
                            .of_object = alloc_zeroed(graph->count, sizeof *paths->of_object),
                            .of_root_name = alloc_zeroed(names, sizeof *paths->of_root_name)};
    memset(paths->of_root_name, 0xff, names * sizeof *paths->of_root_name);
    struct folding self = {.paths = paths, .lost = NONE};
    label_objects(&self);
    /* The first nodes of a mixed list were labelled before it had shown itself. */
    if (self.has_mixed)
        label_objects(&self);
    map_free(&self.next);
    add_up(paths);
    if (paths->frames.len > MOST_FRAMES_KEPT)
        prune(paths);
}

void paths_close(struct paths *paths)
{
    vec_free(&paths->frames);
    free(paths->of_object);
    free(paths->of_root_name);
}

char *kind_name(const struct graph *graph, uint32_t kind)
{
    return text_copy(human_bytes((double)vec_at(&graph->sizes, kind)).text);
}

char *paths_name(const struct paths *paths, uint32_t index)
{
    const struct path_frame *frame = &vec_at(&paths->frames, index);
    if (frame->parent == NONE)
        return text_copy(frame->kind == NONE ? FRAME_UNREACHABLE
                                             : intern_get(&paths->graph->root_names, frame->kind));
    return frame->is_mixed ? text_copy("mixed sizes") : kind_name(paths->graph, frame->kind);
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
