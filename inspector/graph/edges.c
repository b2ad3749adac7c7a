#include "graph/edges.h"

#include <stdatomic.h>

#include "base/parallel.h"
#include "base/ranges.h"
#include "base/sort.h"
#include "base/spill.h"
#include "base/units.h"
#include "graph/described/described.h"
#include "graph/spare_guesses.h"
#include "graph/typing/provisional.h"

/* A job scans about JOB_BYTES of spans. Spans that lie at most MAX_GAP apart are read together. */
enum { JOB_BYTES = 4 << 20, MAX_GAP = 4096 };
/* This many edges for each object are reserved at first. */
enum { EDGES_RESERVED = 8 };
/* The edges of jobs that wait for their turn take at most one part in this many of the memory. */
enum { WAITING_SHARE = 16 };

struct job {
    const struct indexed_span *first, *end;
    uint64_t bytes;
    bool is_waiting;
    u32_vec edges; /* kept only while the job waits */
};

struct collection {
    struct graph *graph;
    const struct link_options *options;
    const uint64_t *may_be_rescanned; /* a set, or null */
    VEC(struct job) jobs;
    struct scanner *scanners; /* one for each worker */
    buffer_hint *hints;
    uint64_t bytes, max_edges;
    atomic_uint_least64_t bytes_done, edge_count;
    /* The edges must end up in the order of the jobs. A job that finishes early leaves them for the
     * job before it to append. */
    pthread_mutex_t lock;
    pthread_cond_t has_progressed;
    size_t appended;
    uint64_t waiting_edges, max_waiting_edges;
    u32_vec edges;
};

static const word_vec *later_words_of(const struct graph *graph)
{
    const struct target *target = graph->scope ? graph->scope->target : NULL;
    return target && target->is_torn && target->later_words.len ? &target->later_words : NULL;
}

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
static const struct indexed_span *end_of_neighbours(const struct indexed_span *span,
                                                    const struct indexed_span *end)
{
    for (span++; span < end && span->start - span_end(span - 1) <= MAX_GAP &&
                 span->size <= SCAN_WINDOW / 4;)
        span++;
    return span;
}

static void reserve_edges(struct collection *self, uint64_t edges)
{
    self->edges.cap = MIN(edges, self->max_edges);
    self->edges.at = alloc_resize(self->edges.at, self->edges.cap, sizeof *self->edges.at);
}

static void append_next(struct collection *self, const u32_vec *edges)
{
    struct graph *graph = self->graph;
    const struct job *job = &vec_at(&self->jobs, self->appended++);
    uint32_t end = index_first_of(&graph->index, job->end), before = (uint32_t)self->edges.len;
    for (uint32_t i = index_first_of(&graph->index, job->first); i < end; i++)
        graph->first_edge[i] += before;
    if (self->edges.len + edges->len > self->edges.cap)
        reserve_edges(self, (self->edges.len + edges->len) * (spill_is_on() ? 5 : 8) / 4);
    vec_append(&self->edges, edges->at, edges->len);
}

static bool has_too_many(const struct collection *self)
{
    return self->edge_count > self->max_edges;
}

/* If the thread of the next job gets no processor, the others must not run far ahead of it. */
static void await_room(struct collection *self, size_t number, size_t edges)
{
    while (number != self->appended && self->waiting_edges + edges > self->max_waiting_edges &&
           !has_too_many(self))
        pthread_cond_wait(&self->has_progressed, &self->lock);
}

static void append_in_turn(struct collection *self, size_t number, const u32_vec *edges)
{
    struct job *job = &self->jobs.at[number];
    job->is_waiting = number != self->appended;
    if (job->is_waiting) {
        vec_append(&job->edges, edges->at, edges->len);
        self->waiting_edges += edges->len;
    } else {
        append_next(self, edges);
    }
    while (self->appended < self->jobs.len && (job = &self->jobs.at[self->appended])->is_waiting) {
        append_next(self, &job->edges);
        self->waiting_edges -= job->edges.len;
        vec_free(&job->edges);
    }
}

static void hand_in(struct collection *self, size_t number, const u32_vec *edges)
{
    pthread_mutex_lock(&self->lock);
    self->edge_count += edges->len;
    await_room(self, number, edges->len);
    if (!has_too_many(self))
        append_in_turn(self, number, edges);
    pthread_cond_broadcast(&self->has_progressed);
    pthread_mutex_unlock(&self->lock);
}

/* A program may keep pointers in a buffer of bytes, so even text has edges, if weak ones. */
static enum edge_strength strongest_edge_from(const struct type_info *type_info, uint64_t size)
{
    if (!type_info->is_text)
        return EDGE_START;
    return size < MIN_TEXT_MEASURED ? EDGE_DOUBTFUL : EDGE_INTERIOR;
}

static void run_job(void *context, size_t number, size_t worker)
{
    struct collection *self = context;
    struct job *job = &self->jobs.at[number];
    /* The workers' scanners share cache lines, so the job works on a copy. */
    struct scanner own = self->scanners[worker], *scanner = &own;
    const struct object_index *index = &self->graph->index;
    if (has_too_many(self))
        return;
    if (!scanner->buffer) {
        const struct stale_words *stale = &self->graph->stale;
        scanner_open(scanner, index, self->graph->memory, &self->graph->runtimes);
        scanner->hints = self->hints;
        scanner->later_words = later_words_of(self->graph);
        scanner->proved_stale = &stale->proved;
        scanner->guessed_stale = stale->guessed.len ? &stale->guessed : NULL;
    }
    const u64_vec *root_objects = self->options->root_objects;
    scanner->edges.len = 0;
    const struct indexed_span *run = job->first;
    for (struct object_cursor each = index_cursor(index, job->first, job->end);
         index_next(&each);) {
        uint32_t object = each.slot.object;
        const struct type_info *type_info = graph_type_info(self->graph, object);
        run = each.slot.span < run ? run : end_of_neighbours(each.slot.span, job->end);
        self->graph->first_edge[object] = (uint32_t)scanner->edges.len;
        scanner->used = type_info->used;
        scanner->strongest = strongest_edge_from(type_info, each.slot.size);
        /* With an edge for every pointer, their number does not depend on their strengths. */
        scanner->keeps_places = self->may_be_rescanned && bits_has(self->may_be_rescanned, object);
        scanner->places.len = 0;
        if (type_info->kind)
            described_scan(self->graph, scanner, each.slot, span_end(run - 1), false);
        else if (!root_objects || !root_objects->len || !sorted_has(root_objects, object))
            scan_object(scanner, &each.slot, span_end(run - 1));
    }
    self->scanners[worker] = own;
    hand_in(self, number, &scanner->edges);
    self->bytes_done += job->bytes;
    if (!worker && self->options->progress)
        self->options->progress("scanning the heap", self->bytes_done, self->bytes);
}

bool edges_collect(struct graph *graph, const struct link_options *options, uint64_t *expected)
{
    size_t workers = processor_count();
    struct collection self = {
        .graph = graph,
        .options = options,
        .may_be_rescanned = options->typing ? options->typing->may_be_rescanned : NULL,
        .scanners = alloc_zeroed(workers, sizeof *self.scanners),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_progressed = PTHREAD_COND_INITIALIZER,
        .max_waiting_edges = graph->budget.memory / WAITING_SHARE / sizeof(uint32_t),
        .max_edges = graph->budget.max_edges};
    graph->first_edge = alloc_table(graph->count + 1, sizeof *graph->first_edge);
    self.hints = alloc_table(graph->count, sizeof *self.hints);
    plan_jobs(&self);
    /* Memory that stays unused costs nothing, and an array that moves loses its huge pages. But a
     * file takes its room at once. */
    reserve_edges(&self, MIN(self.bytes / WORD,
                             (uint64_t)(spill_is_on() ? 1 : EDGES_RESERVED) * graph->count));
    parallel_for_on(workers, self.jobs.len, run_job, &self);
    bool fits = !has_too_many(&self);
    *expected =
        (uint64_t)((double)self.edge_count * (double)self.bytes / (double)MAX(self.bytes_done, 1));
    for (size_t i = 0; i < workers; i++) {
        if (fits)
            vec_append(&graph->absent_objects, self.scanners[i].absent.at,
                       self.scanners[i].absent.len);
        scanner_close(&self.scanners[i]);
    }
    ranges_merge(&graph->absent_objects);
    alloc_free(self.scanners);
    vec_each (job, &self.jobs)
        vec_free(&job->edges);
    vec_free(&self.jobs);
    if (fits) {
        graph->first_edge[graph->count] = (uint32_t)self.edges.len;
        graph->edges = alloc_resize(self.edges.at, self.edges.len + 1, sizeof *graph->edges);
        spare_guesses_apply(graph, self.hints);
    } else {
        vec_free(&self.edges);
        alloc_free(graph->first_edge);
        graph->first_edge = NULL;
    }
    alloc_free(self.hints);
    return fits;
}

void edges_rescan(struct graph *graph, struct scanner *scanner, uint32_t object)
{
    if (!scanner->buffer) {
        scanner_open(scanner, &graph->index, graph->memory, &graph->runtimes);
        scanner->proved_stale = &graph->stale.proved;
        scanner->keeps_places = true;
        scanner->later_words = later_words_of(graph);
    }
    scanner->edges.len = scanner->places.len = 0;
    struct slot slot = index_find(&graph->index, index_range(&graph->index, object).start);
    scan_object(scanner, &slot, 0);
    /* The numbers differ only if the process has run on since the first scan. */
    uint32_t first = graph->first_edge[object], count = graph->first_edge[object + 1] - first;
    for (size_t i = 0; i < MIN(count, scanner->edges.len); i++)
        graph->edges[first + i] = scanner->edges.at[i];
}
