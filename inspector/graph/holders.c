#include "graph/holders.h"

/* In hundredths. A container without a name holds this much of the heap, and each object of any
 * this much on average. One that keeps this much of its parent stands for the parent too. */
enum { MIN_OF_CONTAINER = 5, MIN_OF_EACH = 1, MAX_OF_PARENT = 70, ALL_OF_ROOT = 95 };

struct frame_facts {
    uint32_t root, heaviest; /* the frame at or below it with the most bytes of its own */
    bool is_container, is_passed_through;
    uint32_t row; /* or NONE */
};

struct ranking {
    struct holders *holders;
    const struct paths *paths;
    struct frame_facts *facts;
};

static void judge_frames(struct ranking *self)
{
    const struct path_frame *frames = self->paths->frames.at;
    uint64_t hundredth = self->holders->live_bytes / 100;
    for (uint32_t i = 0; i < self->paths->frames.len; i++) {
        uint32_t parent = frames[i].parent;
        uint64_t held = frames[i].held.bytes;
        struct frame_facts *facts = &self->facts[i];
        *facts = (struct frame_facts){parent == NONE ? i : self->facts[parent].root, i,
                                      parent == NONE, false, NONE};
        if (parent == NONE || !frames[i].entries)
            continue;
        facts->is_container =
            self->facts[parent].is_container &&
            held >= (frames[i].label ? MIN_OF_EACH : MIN_OF_CONTAINER) * hundredth &&
            held / frames[i].entries >= MIN_OF_EACH * hundredth;
        self->facts[parent].is_passed_through |=
            facts->is_container && held / MAX_OF_PARENT >= frames[parent].held.bytes / 100;
    }
    for (size_t i = self->paths->frames.len; i--;) {
        uint32_t *above = frames[i].parent == NONE ? NULL : &self->facts[frames[i].parent].heaviest;
        if (above && frames[self->facts[i].heaviest].own.bytes > frames[*above].own.bytes)
            *above = self->facts[i].heaviest;
    }
}

static bool deserves_row(const struct ranking *self, uint32_t index)
{
    const struct frame_facts *facts = &self->facts[index];
    const struct path_frame *frame = &self->paths->frames.at[index],
                            *root = &self->paths->frames.at[facts->root];
    bool says_nothing_new = frame->depth == 1 && !frame->label &&
                            frame->held.bytes / ALL_OF_ROOT >= root->held.bytes / 100;
    return frame->held.objects &&
           (frame == root ||
            (facts->is_container && !facts->is_passed_through && !says_nothing_new));
}

struct row {
    uint64_t root_bytes, bytes;
    uint32_t root, frame;
};

static int by_size(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->root != b->root)
        return a->root_bytes != b->root_bytes ? COMPARE(b->root_bytes, a->root_bytes)
                                              : COMPARE(a->root, b->root);
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->frame, b->frame);
}

static void add_rows(struct ranking *self, const struct dominators *dominators)
{
    const struct paths *paths = self->paths;
    const struct path_frame *frames = paths->frames.at;
    struct intern *strings = &self->holders->strings;
    AUTO_VEC VEC(struct row) rows = {0};
    for (uint32_t i = 0; i < paths->frames.len; i++)
        if (deserves_row(self, i))
            vec_push(&rows, {frames[self->facts[i].root].held.bytes, frames[i].held.bytes,
                             self->facts[i].root, i});
    vec_sort(&rows, by_size);
    vec_each (row, &rows) {
        uint32_t heaviest = self->facts[row->frame].heaviest;
        self->facts[row->frame].row = (uint32_t)self->holders->list.len;
        vec_push(&self->holders->list,
                 {.name = intern_take(strings, paths_join(paths, row->frame, 0)),
                  .inner = row->frame == row->root
                               ? NULL
                               : intern_take(strings, paths_join_briefly(paths, row->frame)),
                  .objects = frames[row->frame].held.objects,
                  .bytes = row->bytes,
                  .released = dominators->released[row->frame],
                  .main_type = frames[heaviest].is_mixed
                                   ? intern_take(strings, paths_name(paths, heaviest))
                                   : intern_copy(strings, kinds_text(&paths->graph->kinds,
                                                                     frames[heaviest].main_type)),
                  .main_objects = frames[heaviest].own.objects});
    }
}

/* Bytes by row and name. */
struct tallies {
    struct map index;
    VEC(struct {
        uint32_t row;
        struct share share;
    }) list;
};

/* Adds to each row from `frame` up to, but not including, `end`. `name` is of the holders' strings.
 */
static void tally(const struct ranking *self, struct tallies *tallies, uint32_t frame, uint32_t end,
                  uint32_t name, uint64_t bytes)
{
    for (; frame != end; frame = self->paths->frames.at[frame].parent) {
        uint32_t row = self->facts[frame].row,
                 *index = row == NONE ? NULL : map_at(&tallies->index, key_pair(row, name));
        if (index && *index == NONE) {
            *index = (uint32_t)tallies->list.len;
            vec_push(&tallies->list, {row, {intern_get(&self->holders->strings, name), 0}});
        }
        if (index)
            vec_at(&tallies->list, *index).share.bytes += bytes;
    }
}

static void tallies_free(struct tallies *tallies)
{
    map_free(&tallies->index);
    vec_free(&tallies->list);
}

/* A sharer is named up to the frame at which its path parts from the holder's. */
static void add_sharers(struct ranking *self, const struct dominators *dominators)
{
    const struct paths *paths = self->paths;
    CLEANUP(tallies_free) struct tallies tallies = {0};
    vec_each (sharing, &dominators->sharings) {
        uint32_t common = paths_common(paths, sharing->from, sharing->to), branch = sharing->from;
        while (branch != common && paths->frames.at[branch].parent != common)
            branch = paths->frames.at[branch].parent;
        AUTO_FREE char *name =
            branch == NONE ? text_copy(intern_get(&paths->graph->root_names, sharing->root_name))
                           : paths_join(paths, branch, 0);
        tally(self, &tallies, paths->frames.at[sharing->to].parent,
              common == sharing->to ? paths->frames.at[common].parent : common,
              intern_text(&self->holders->strings, name), sharing->bytes);
    }
    vec_each (each, &tallies.list)
        shares_offer(vec_at(&self->holders->list, each->row).sharers, each->share);
}

static void add_sites(struct ranking *self, struct origins *origins)
{
    CLEANUP(tallies_free) struct tallies tallies = {0};
    CLEANUP(map_free) struct map site_of_sample = {0};
    vec_each (origin, &origins->list) {
        uint32_t *site = map_at(&site_of_sample, origin->sample), object = (uint32_t)origin->object;
        if (*site == NONE)
            *site = intern_text(&self->holders->strings,
                                names_text(&origins->names,
                                           origins_stack_from_site(origins, origin->sample).at[0]));
        tally(self, &tallies, self->paths->of_object[object], NONE, *site,
              (uint64_t)(origin->weight * (double)graph_size(self->paths->graph, object)));
    }
    vec_each (each, &tallies.list)
        shares_offer(vec_at(&self->holders->list, each->row).sites, each->share);
}

void holders_rank(struct holders *holders, const struct paths *paths,
                  const struct dominators *dominators, struct origins *origins)
{
    *holders = (struct holders){.live_objects = paths->graph->count,
                                .live_bytes = paths->graph->index.bytes,
                                .allocators = paths->graph->allocators};
    AUTO_FREE struct frame_facts *facts = alloc_zeroed(paths->frames.len, sizeof *facts);
    struct ranking self = {holders, paths, facts};

    judge_frames(&self);
    add_rows(&self, dominators);
    add_sharers(&self, dominators);
    add_sites(&self, origins);
}
