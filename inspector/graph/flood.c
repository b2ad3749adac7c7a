#include "graph/flood.h"

#include "base/parallel.h"

enum {
    EDGES_FETCHED = 4,
    OBJECTS_IN_A_JOB = 1 << 15,
    MAX_JOBS = 16,
    MAX_LEADS = 4 * OBJECTS_IN_A_JOB
};

/* An edge to an object that nothing had claimed when it was found. */
struct lead {
    uint32_t source, edge;
};

struct job {
    uint32_t next, end;     /* places in the order */
    VEC(struct lead) leads; /* and then those that made a claim */
};

/* Nearly all the time goes into waiting for memory, so processors share that: they find the leads,
 * one takes them in order, and they write the owners. The result is that of one processor. */
struct wave {
    struct flood *flood;
    struct job jobs[MAX_JOBS];
};

/* GCC drops a call that only prefetches, unless it is inlined first. */
__attribute__((always_inline)) static inline void fetch_ahead(const struct flood *flood,
                                                              uint32_t place)
{
    const struct graph *graph = flood->graph;
    const uint32_t *next = graph->order + place;
    if (place + 3 * AHEAD >= flood->count)
        return;
    __builtin_prefetch(&graph->first_edge[next[3 * AHEAD]]);
    __builtin_prefetch(&graph->edges[graph->first_edge[next[2 * AHEAD]]]);
    const uint32_t *first = &graph->first_edge[next[AHEAD]];
    for (uint32_t i = first[0]; i < MIN(first[1], first[0] + EDGES_FETCHED); i++) {
        __builtin_prefetch(&flood->claimed[edge_target(graph->edges[i]) / 64]);
        if (flood->claimants)
            __builtin_prefetch(&flood->claimants[edge_target(graph->edges[i])]);
    }
}

static void put_off(struct flood *flood, uint32_t source, enum grade grade)
{
    u32_vec *waiting = &flood->waiting[grade];
    if (!(waiting->len && *vec_last(waiting) == source))
        vec_push(waiting, source);
}

static void follow_one(struct flood *flood, uint32_t place)
{
    uint32_t object = flood->graph->order[place];
    fetch_ahead(flood, place);
    graph_each_edge (edge, flood->graph, object) {
        if (bits_has(flood->claimed, edge_target(*edge)))
            continue;
        enum grade grade = flood_grade(flood, object, *edge);
        if (grade == GRADE_START)
            flood_claim(flood, edge_target(*edge), object);
        else
            put_off(flood, object, grade);
    }
}

/* It stops before an object whose edges would not fit. */
static void find_leads(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct wave *wave = context;
    const struct flood *flood = wave->flood;
    const struct graph *graph = flood->graph;
    struct job job = wave->jobs[index];
    job.leads.len = 0;
    for (vec_reserve(&job.leads, MAX_LEADS); job.next < job.end; job.next++) {
        uint32_t object = graph->order[job.next];
        if (graph->first_edge[object + 1] - graph->first_edge[object] > MAX_LEADS - job.leads.len)
            break;
        fetch_ahead(flood, job.next);
        /* Without a branch, which would be a coin toss. */
        graph_each_edge (edge, graph, object) {
            uint32_t target = edge_target(*edge);
            job.leads.at[job.leads.len] =
                (struct lead){object, edge_make(target, flood_grade(flood, object, *edge))};
            job.leads.len += !bits_has(flood->claimed, target);
        }
    }
    wave->jobs[index] = job;
}

static void take_leads(struct flood *flood, struct job *job)
{
    size_t count = job->leads.len;
    struct lead *leads = job->leads.at;
    job->leads.len = 0;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(
            &flood->claimed[edge_target(leads[MIN(i + 2 * AHEAD, count - 1)].edge) / 64]);
        uint32_t target = edge_target(leads[i].edge);
        if (bits_has(flood->claimed, target))
            continue;
        if (edge_grade(leads[i].edge) != GRADE_START) {
            put_off(flood, leads[i].source, edge_grade(leads[i].edge));
            continue;
        }
        bits_add(flood->claimed, target);
        flood->graph->order[flood->count++] = target;
        leads[job->leads.len++] = leads[i];
    }
    for (; job->next < job->end; job->next++)
        follow_one(flood, job->next);
}

static void write_owners(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct wave *wave = context;
    uint32_t *owner = wave->flood->graph->owner;
    const struct lead *leads = wave->jobs[index].leads.at;
    for (size_t i = 0, count = wave->jobs[index].leads.len; i < count; i++) {
        __builtin_prefetch(&owner[edge_target(leads[MIN(i + 2 * AHEAD, count - 1)].edge)], 1);
        owner[edge_target(leads[i].edge)] = leads[i].source;
    }
}

static void follow_many(struct flood *flood, uint32_t end)
{
    struct wave wave = {.flood = flood};
    for (size_t count; (count = MIN((MIN(flood->count, end) - flood->expanded) / OBJECTS_IN_A_JOB,
                                    MAX_JOBS)) > 1;) {
        for (struct job *job = wave.jobs; job < wave.jobs + count; job++) {
            job->next = flood->expanded;
            job->end = flood->expanded += OBJECTS_IN_A_JOB;
        }
        parallel_for(count, find_leads, &wave);
        for (size_t i = 0; i < count; i++)
            take_leads(flood, &wave.jobs[i]);
        parallel_for(count, write_owners, &wave);
    }
    for (size_t i = 0; i < MAX_JOBS; i++)
        vec_free(&wave.jobs[i].leads);
}

void flood_follow_starts(struct flood *flood, uint32_t end)
{
    while (flood->expanded < MIN(flood->count, end)) {
        if (MIN(flood->count, end) - flood->expanded >= 2 * OBJECTS_IN_A_JOB)
            follow_many(flood, end);
        else
            follow_one(flood, flood->expanded++);
    }
}

static void follow_waiting(struct flood *flood, enum grade grade)
{
    vec_each (object, &flood->waiting[grade])
        graph_each_edge (edge, flood->graph, *object)
            if (!bits_has(flood->claimed, edge_target(*edge)) &&
                flood_grade(flood, *object, *edge) == grade)
                flood_claim(flood, edge_target(*edge), *object);
    flood->waiting[grade].len = 0;
}

void flood_spread(struct flood *flood, enum grade weakest)
{
    for (;;) {
        flood_follow_starts(flood, NONE);
        enum grade grade = GRADE_SLACK;
        while (grade <= weakest && !flood->waiting[grade].len)
            grade++;
        if (grade > weakest)
            return;
        follow_waiting(flood, grade);
    }
}
