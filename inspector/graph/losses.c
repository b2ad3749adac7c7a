#include "graph/losses.h"

#include "base/text.h"

enum { LARGEST_GUARD = 64 << 10 };

struct loss {
    uint64_t missing;
    uint64_t omitted; /* in mappings that were either never written, or marked MADV_DONTDUMP */
    uint64_t first;
};

/* The kernel stores a mapping whole or not at all, and does not say why not. */
static bool is_omitted(const struct graph *graph, const struct mapping *mapping)
{
    const struct memory *memory = graph->memory;
    if (!mapping || !memory->stretch_at || graph->scope->target->is_cut)
        return false;
    struct stretch stretch = memory->stretch_at(memory->self, mapping->range.start);
    return stretch.content == CONTENT_ABSENT && stretch.end >= mapping->range.end;
}

/* The kernel would have merged the mapping with the heap around it, but for a flag. */
static bool was_cut_out_of_heap(const struct graph *graph, struct range mapping)
{
    return index_find(&graph->index, mapping.start - PACKED_UNIT).size ||
           index_find(&graph->index, mapping.end).size;
}

/* As Rust gives each thread for its signals. */
static bool is_spare_stack(const struct graph *graph, struct range mapping)
{
    const struct mapping *below = mappings_find(&graph->scope->target->mappings, mapping.start - 1);
    return below && !below->access && !*below->path &&
           below->range.end - below->range.start <= LARGEST_GUARD;
}

static struct loss measure(const struct graph *graph, const range_vec *absent, bool is_heap)
{
    struct loss loss = {0};
    vec_each (range, absent) {
        const struct mapping *mapping =
            mappings_find(&graph->scope->target->mappings, range->start);
        bool was_omitted = is_omitted(graph, mapping);
        /* Many a library never writes to its data, and nobody hides that from a core. */
        if (was_omitted && (is_heap ? !was_cut_out_of_heap(graph, mapping->range)
                                    : modules_find(graph->scope->modules, mapping->range.start) ||
                                          is_spare_stack(graph, mapping->range)))
            continue;
        *(was_omitted && !is_heap ? &loss.omitted : &loss.missing) += range->end - range->start;
        loss.first = loss.first ? loss.first : range->start;
    }
    return loss;
}

static void note_loss(struct graph *graph, struct loss loss, enum note_code code, const char *what)
{
    const struct target *target = graph->scope->target;
    const char *cure = target->is_live
                           ? "try again, or take a core with gcore"
                           : "take a whole core if you can, with 0x3f in /proc/PID/coredump_filter";
    if (loss.missing)
        notes_add(&graph->notes, code,
                  "%s of %s, from 0x%llx on, could not be read, so what only that points to looks "
                  "lost; %s",
                  human_bytes((double)loss.missing).text, what, (unsigned long long)loss.first,
                  cure);
    else if (loss.omitted && graph->reached < graph->count)
        notes_add(&graph->notes, code,
                  "the core leaves out %s of %s, from 0x%llx on; that is harmless if it was never "
                  "written, but if the program marked it MADV_DONTDUMP, what only that points to "
                  "looks lost; use -p PID to be sure",
                  human_bytes((double)loss.omitted).text, what, (unsigned long long)loss.first);
}

void losses_note(struct graph *graph)
{
    const struct target *target = graph->scope->target;
    note_loss(graph, measure(graph, &graph->absent_roots, false), NOTE_ROOTS_MISSING,
              "data, stacks or other mappings");
    note_loss(graph, measure(graph, &graph->absent_objects, true), NOTE_OBJECTS_MISSING,
              "live objects");
    if (!target->threads.len)
        notes_add(&graph->notes, NOTE_ROOTS_MISSING,
                  "the core lists no threads, so their registers are missing; copy it again");
}
