#include "graph/edges.h"

#include <stdatomic.h>

#include "base/parallel.h"
#include "base/sort.h"
#include "graph/python.h"
#include "graph/stale_edges.h"

enum { JOB_BYTES = 4 << 20, WIDEST_GAP = 4096 };
/* An edge exists twice for a moment, while the jobs' are joined. */
enum { BYTES_FOR_AN_EDGE = 2 * sizeof(uint32_t) };

struct job {
    const struct indexed_span *first, *end;
    uint64_t bytes;
    uint32_t *edges;
    size_t edge_count;
};

struct collection {
    struct graph *graph;
    const u64_vec *taken;
    progress_function *progress;
    VEC(struct job) jobs;
    struct scanner scanners[MOST_WORKERS];
    struct python_types python[MOST_WORKERS];
    struct spare_room spare;
    uint64_t bytes, most_edges;
    atomic_uint_least64_t bytes_done, edge_count;
};

static void plan_jobs(struct collection *self)
{
    for (const struct indexed_span *span = self->graph->index.spans.at; span->slots; span++) {
        if (!self->jobs.len || vec_last(&self->jobs)->bytes >= JOB_BYTES)
            vec_push(&self->jobs, {.first = span});
        vec_last(&self->jobs)->end = span + 1;
        vec_last(&self->jobs)->bytes += span->size * span->slots;
        self->bytes += span->size * span->slots;
    }
}

/* The end of the spans that follow this one closely, and so are worth reading with it. */
static const struct indexed_span *end_of_run(const struct indexed_span *span,
                                             const struct indexed_span *end)
{
    for (span++; span < end && span->start - span_end(span - 1) <= WIDEST_GAP &&
                 span->size <= SCAN_WINDOW / 4;)
        span++;
    return span;
}

static void run_job(void *context, size_t number, size_t worker)
{
    struct collection *self = context;
    struct job *job = &self->jobs.at[number];
    struct scanner *scanner = &self->scanners[worker];
    const struct object_index *index = &self->graph->index;
    if (self->edge_count > self->most_edges)
        return;
    if (!scanner->buffer) {
        scanner_open(scanner, index, self->graph->memory);
        scanner->spare = &self->spare;
        scanner->dead = &self->graph->dead;
        scanner->python = self->graph->runs_python ? &self->python[worker] : NULL;
    }
    scanner->edges.len = 0;
    const struct indexed_span *run = job->first;
    for (struct object_cursor each = index_cursor(index, job->first, job->end);
         index_next(&each);) {
        uint32_t object = each.slot.object;
        const struct identity *identity = graph_identity(self->graph, object);
        run = each.slot.span < run ? run : end_of_run(each.slot.span, job->end);
        self->graph->first_edge[object] = (uint32_t)scanner->edges.len;
        scanner->used = identity->used;
        if (!identity->is_text && (!self->taken->len || !sorted_has(self->taken, object)))
            scan_object(scanner, each.slot, span_end(run - 1));
    }
    job->edge_count = scanner->edges.len;
    job->edges = alloc_resize(NULL, job->edge_count + 1, sizeof *job->edges);
    if (scanner->edges.at)
        memcpy(job->edges, scanner->edges.at, job->edge_count * sizeof *job->edges);
    self->edge_count += job->edge_count;
    self->bytes_done += job->bytes;
    if (!worker && self->progress)
        self->progress("scanning the heap", self->bytes_done, self->bytes);
}

static void join_jobs(struct collection *self)
{
    struct graph *graph = self->graph;
    uint32_t done = 0;
    graph->edges = alloc_table(self->edge_count + 1, sizeof *graph->edges);
    vec_each (job, &self->jobs) {
        memcpy(graph->edges + done, job->edges, job->edge_count * sizeof *job->edges);
        for (uint32_t i = index_first_of(&graph->index, job->first);
             i < index_first_of(&graph->index, job->end); i++)
            graph->first_edge[i] += done;
        done += (uint32_t)job->edge_count;
    }
    graph->first_edge[graph->count] = done;
}

bool edges_collect(struct graph *graph, const u64_vec *taken, uint64_t room,
                   progress_function *progress, uint64_t *needed)
{
    struct collection self = {.graph = graph,
                              .taken = taken,
                              .progress = progress,
                              .most_edges = MIN(room / BYTES_FOR_AN_EDGE, UINT32_MAX)};
    graph->first_edge = alloc_table(graph->count + 1, sizeof *graph->first_edge);
    self.spare.of_object = alloc_table(graph->count, sizeof *self.spare.of_object);
    plan_jobs(&self);
    parallel_for(self.jobs.len, run_job, &self);
    bool fits = self.edge_count <= self.most_edges;
    *needed = (uint64_t)((double)self.edge_count * BYTES_FOR_AN_EDGE * (double)self.bytes /
                         (double)MAX(self.bytes_done, 1));
    if (fits)
        join_jobs(&self);
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        vec_each (absent, &self.scanners[i].absent)
            vec_push(&graph->absent_objects, *absent);
        scanner_close(&self.scanners[i]);
        python_types_free(&self.python[i]);
    }
    vec_each (job, &self.jobs)
        free(job->edges);
    vec_free(&self.jobs);
    if (fits)
        stale_edges_demote(graph, &self.spare);
    free(self.spare.of_object);
    return fits;
}
