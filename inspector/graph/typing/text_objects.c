#include "graph/typing/text_objects.h"

#include "base/parallel.h"
#include "graph/typing/read_cache.h"

enum { MIN_TEXT_LEN = 6, TEXT_CHECKED = 256 };
/* A job has whole words of the set to itself. */
enum { OBJECTS_IN_A_JOB = 1 << 16 };

struct search {
    const struct graph *graph;
    const uint64_t *among;
    uint64_t *found;
    struct read_cache *caches; /* one for each worker */
};

/* It must fill most of its object, or else that may be a struct that starts with a name. */
static bool is_text(struct read_cache *cache, struct slot object)
{
    uint64_t size = object.size, last;
    size_t length = cache_text_length(cache, object.start, MIN(size, TEXT_CHECKED));
    if (length == TEXT_CHECKED && size >= 2 * TEXT_CHECKED)
        return cache_text_length(cache, object.start + size / 2 - WORD, WORD) >= WORD / 2 ||
               !cache_word(cache, object.start + size / 2);
    return length >= MIN(size, TEXT_CHECKED) ||
           (length >= MIN_TEXT_LEN && slot_fits(object, length + 1) &&
            cache_uint(cache, object.start + length, 1, &last) && !last);
}

static bool may_be_text(const struct graph *graph, uint32_t object)
{
    graph_each_edge (edge, graph, object)
        if (edge_strength(*edge) == EDGE_START)
            return false;
    return !graph_type_info(graph, object)->name;
}

static void search_objects(void *context, size_t job, size_t worker)
{
    const struct search *self = context;
    const struct graph *graph = self->graph;
    const struct object_index *index = &graph->index;
    uint32_t first = (uint32_t)job * OBJECTS_IN_A_JOB,
             end = MIN(first + OBJECTS_IN_A_JOB, graph->count);
    if (self->among && !bits_count(self->among, first, end))
        return;
    while (first < end && !may_be_text(graph, first))
        first++;
    if (first == end)
        return;
    const struct indexed_span *span = index_span_of(index, first);
    for (struct object_cursor each = index_cursor(index, span, vec_last(&index->spans));
         index_next(&each) && each.slot.object < end;) {
        uint32_t object = each.slot.object;
        if (object >= first && (!self->among || bits_has(self->among, object)) &&
            may_be_text(graph, object) && is_text(&self->caches[worker], each.slot))
            bits_add(self->found, object);
    }
}

uint64_t *text_objects_find(const struct graph *graph, const uint64_t *among)
{
    size_t jobs = (graph->count + OBJECTS_IN_A_JOB - 1) / OBJECTS_IN_A_JOB,
           workers = MIN(processor_count(), jobs);
    AUTO_FREE struct read_cache *caches = alloc_zeroed(workers, sizeof *caches);
    struct search self = {graph, among, bits_new(graph->count), caches};
    for (size_t i = 0; i < workers; i++)
        read_cache_open(&caches[i], graph, 0);
    parallel_for_on(workers, jobs, search_objects, &self);
    for (size_t i = 0; i < workers; i++)
        read_cache_close(&caches[i]);
    return self.found;
}
