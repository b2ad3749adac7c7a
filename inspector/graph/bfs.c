#include "graph/bfs.h"

#include "base/parallel.h"
#include "base/sort.h"

/* A job has space for CANDIDATES_FOR_AN_OBJECT candidates for each of its objects. */
enum { EDGES_FETCHED = 4, MAX_JOBS = 64, CANDIDATES_FOR_AN_OBJECT = 4 };

/* An edge to an object that nothing had claimed when it was found. */
struct candidate {
    uint32_t source, edge;
};

struct job {
    uint32_t next, end;               /* places in the order */
    VEC(struct candidate) candidates; /* after take_candidates, only those that made a claim */
};

/* Nearly all the time goes into waiting for memory, so the processors share that. They find the
 * candidates side by side, one of them takes the candidates in order, and all of them write the
 * owners. The result is the same as with one processor. */
struct batch {
    struct bfs *bfs;
    struct job jobs[MAX_JOBS];
};

/* GCC drops a call that only prefetches, unless it is inlined first. */
__attribute__((always_inline)) static inline void fetch_ahead(const struct bfs *bfs,
                                                              const uint32_t *next, size_t left)
{
    const struct graph *graph = bfs->graph;
    if (left <= 3 * AHEAD)
        return;
    graph_fetch_edges(graph, next);
    const uint32_t *first = &graph->first_edge[next[AHEAD]];
    for (uint32_t i = first[0]; i < MIN(first[1], first[0] + EDGES_FETCHED); i++) {
        __builtin_prefetch(&bfs->claimed[edge_target(graph->edges[i]) / 64]);
        if (bfs->claimants)
            __builtin_prefetch(&bfs->claimants[edge_target(graph->edges[i])]);
    }
}

static void defer(struct bfs *bfs, uint32_t source, enum edge_strength strength)
{
    u32_vec *waiting = &bfs->waiting[strength];
    if (!(waiting->len && *vec_last(waiting) == source))
        vec_push(waiting, source);
}

static inline void follow_edges(struct bfs *bfs, uint32_t object)
{
    graph_each_edge (edge, bfs->graph, object) {
        if (bits_has(bfs->claimed, edge_target(*edge)))
            continue;
        enum edge_strength strength = bfs_strength(bfs, object, *edge);
        if (strength == EDGE_START)
            bfs_claim(bfs, edge_target(*edge), object);
        else
            defer(bfs, object, strength);
    }
}

static void follow_one(struct bfs *bfs, uint32_t place)
{
    fetch_ahead(bfs, bfs->graph->order + place, bfs->count - place);
    follow_edges(bfs, bfs->graph->order[place]);
}

void bfs_forget(struct bfs *bfs, uint32_t object)
{
    u32_vec *waiting = &bfs->waiting[EDGE_DOUBTFUL];
    size_t kept = 0;
    vec_each (each, waiting)
        if (*each != object)
            waiting->at[kept++] = *each;
    waiting->len = kept;
}

void bfs_revisit(struct bfs *bfs, uint32_t object)
{
    follow_edges(bfs, object);
    bfs->revisited = bfs->count;
}

/* Lists the candidates of one job. It stops before an object whose edges would not fit, and
 * take_candidates follows the rest one by one. */
static void find_candidates(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct batch *batch = context;
    const struct bfs *bfs = batch->bfs;
    const struct graph *graph = bfs->graph;
    struct job job = batch->jobs[index];
    size_t capacity = (size_t)CANDIDATES_FOR_AN_OBJECT * bfs->objects_in_a_job;
    job.candidates.len = 0;
    for (vec_reserve(&job.candidates, capacity); job.next < job.end; job.next++) {
        uint32_t object = graph->order[job.next];
        if (graph->first_edge[object + 1] - graph->first_edge[object] >
            capacity - job.candidates.len)
            break;
        fetch_ahead(bfs, graph->order + job.next, bfs->count - job.next);
        /* This is written without a branch, which the processor could not predict. */
        graph_each_edge (edge, graph, object) {
            uint32_t target = edge_target(*edge);
            job.candidates.at[job.candidates.len] =
                (struct candidate){object, edge_make(target, bfs_strength(bfs, object, *edge))};
            job.candidates.len += !bits_has(bfs->claimed, target);
        }
    }
    batch->jobs[index] = job;
}

static void take_candidates(struct bfs *bfs, struct job *job)
{
    size_t count = job->candidates.len;
    struct candidate *candidates = job->candidates.at;
    job->candidates.len = 0;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(
            &bfs->claimed[edge_target(candidates[MIN(i + 2 * AHEAD, count - 1)].edge) / 64]);
        uint32_t target = edge_target(candidates[i].edge);
        if (bits_has(bfs->claimed, target))
            continue;
        if (edge_strength(candidates[i].edge) != EDGE_START) {
            defer(bfs, candidates[i].source, edge_strength(candidates[i].edge));
            continue;
        }
        bits_add(bfs->claimed, target);
        bfs->graph->order[bfs->count++] = target;
        candidates[job->candidates.len++] = candidates[i];
    }
    for (; job->next < job->end; job->next++)
        follow_one(bfs, job->next);
}

static void write_owners(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct batch *batch = context;
    uint32_t *owner = batch->bfs->graph->owner;
    const struct candidate *candidates = batch->jobs[index].candidates.at;
    for (size_t i = 0, count = batch->jobs[index].candidates.len; i < count; i++) {
        __builtin_prefetch(&owner[edge_target(candidates[MIN(i + 2 * AHEAD, count - 1)].edge)], 1);
        owner[edge_target(candidates[i].edge)] = candidates[i].source;
    }
}

static void follow_many(struct bfs *bfs, uint32_t end)
{
    struct batch batch = {.bfs = bfs};
    size_t workers = processor_count();
    for (size_t count; (count = MIN((MIN(bfs->count, end) - bfs->expanded) / bfs->objects_in_a_job,
                                    MAX_JOBS)) > 1;) {
        if (!bfs->waves.len || vec_last(&bfs->waves)->end <= bfs->expanded)
            vec_push(&bfs->waves, {MAX(bfs->expanded, bfs->revisited), bfs->count});
        for (struct job *job = batch.jobs; job < batch.jobs + count; job++) {
            job->next = bfs->expanded;
            job->end = bfs->expanded += bfs->objects_in_a_job;
        }
        parallel_for_on(workers, count, find_candidates, &batch);
        for (size_t i = 0; i < count; i++)
            take_candidates(bfs, &batch.jobs[i]);
        parallel_for_on(workers, count, write_owners, &batch);
    }
    for (size_t i = 0; i < MAX_JOBS; i++)
        vec_free(&batch.jobs[i].candidates);
}

void bfs_follow_starts(struct bfs *bfs, uint32_t end)
{
    while (bfs->expanded < MIN(bfs->count, end)) {
        if (MIN(bfs->count, end) - bfs->expanded >= 2ULL * bfs->objects_in_a_job)
            follow_many(bfs, end);
        else
            follow_one(bfs, bfs->expanded++);
    }
}

static void follow_waiting(struct bfs *bfs, enum edge_strength strength)
{
    const u32_vec *waiting = &bfs->waiting[strength];
    for (size_t i = 0; i < waiting->len; i++) {
        uint32_t object = waiting->at[i];
        fetch_ahead(bfs, waiting->at + i, waiting->len - i);
        graph_each_edge (edge, bfs->graph, object)
            if (!bits_has(bfs->claimed, edge_target(*edge)) &&
                bfs_strength(bfs, object, *edge) == strength)
                bfs_claim(bfs, edge_target(*edge), object);
    }
    bfs->waiting[strength].len = 0;
}

void bfs_spread(struct bfs *bfs, enum edge_strength weakest)
{
    for (;;) {
        bfs_follow_starts(bfs, NONE);
        enum edge_strength strength = EDGE_SLACK;
        while (strength <= weakest && !bfs->waiting[strength].len)
            strength++;
        if (strength > weakest)
            return;
        follow_waiting(bfs, strength);
    }
}

static void sort_wave(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct bfs *bfs = context;
    struct range wave = bfs->waves.at[index];
    if (wave.end >= wave.start + MIN_WORTH_SORTING)
        sort_roughly(bfs->graph->order + wave.start, wave.end - wave.start, bfs->graph->count);
}

void bfs_sort_waves(struct bfs *bfs)
{
    parallel_for(bfs->waves.len, sort_wave, bfs);
}
