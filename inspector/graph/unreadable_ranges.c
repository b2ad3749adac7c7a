#include "graph/unreadable_ranges.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"
#include "graph/hidden_pointers.h"

/* Each is one page, and the largest pages that we support have 64 KiB. */
enum { MAX_GUARD_SIZE = 64 << 10, MAX_DROPPABLE_SIZE = 64 << 10 };
/* Memory that may be missing makes a result partial if it leaves this share of the heap's bytes or
 * objects in doubt. */
#define MIN_PARTIAL_SHARE 0.25

struct gap {
    uint64_t missing; /* the bytes that were in use for certain */
    uint64_t first;   /* where those start, or else where memory starts that may have been in use */
};

struct absence_context {
    const struct graph *graph;
    range_vec claimed;
    u64_vec droppable;
    bool may_hide; /* with MADV_DONTDUMP */
};

/* The kernel stores a mapping whole or not at all, and does not say why not. */
static bool is_omitted(const struct graph *graph, const struct mapping *mapping)
{
    const struct memory *memory = graph->memory;
    if (!mapping || !memory->region_at || graph->scope->target->is_cut)
        return false;
    struct region region = memory->region_at(memory->self, mapping->range.start);
    return region.content == CONTENT_ABSENT && region.end >= mapping->range.end;
}

/* The kernel would have merged the mapping with the heap around it, but for a flag. */
static bool was_cut_out_of_heap(const struct absence_context *context, struct range mapping)
{
    const struct mappings *mappings = &context->graph->scope->target->mappings;
    const uint64_t sides[] = {mapping.start - 1, mapping.end};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const struct mapping *neighbour = mappings_find(mappings, sides[i]);
        if (neighbour && (neighbour->access & MAY_WRITE) &&
            ranges_find(&context->claimed, sides[i]))
            return true;
    }
    return false;
}

/* Whether the mapping lies just above a guard page, as the signal stack does that Rust gives each
 * thread. Such a stack is left out of a core because it was never written. */
static bool is_spare_stack(const struct graph *graph, struct range mapping)
{
    const struct mapping *below = mappings_find(&graph->scope->target->mappings, mapping.start - 1);
    return below && !below->access && !*below->path &&
           below->range.end - below->range.start <= MAX_GUARD_SIZE;
}

static bool is_droppable(const struct absence_context *context, struct range mapping)
{
    size_t first = lower_bound(context->droppable.at, context->droppable.len, mapping.start);
    return mapping.end - mapping.start <= MAX_DROPPABLE_SIZE && first < context->droppable.len &&
           context->droppable.at[first] < mapping.end;
}

enum absence { ABSENCE_HARMLESS, ABSENCE_UNSURE, ABSENCE_MISSING };

static enum absence classify_absence(const struct absence_context *context, uint64_t address,
                                     bool is_heap)
{
    const struct graph *graph = context->graph;
    const struct mapping *mapping = mappings_find(&graph->scope->target->mappings, address);
    const struct module *module = modules_find(graph->scope->modules, address);
    if (mapping && mapping->is_shared && graph->scope->target->is_last_copy && !is_heap)
        return ABSENCE_HARMLESS;
    if (mapping && mapping_is_file(mapping) && !module && !is_heap)
        return mapping_is_shared_memory(mapping) && !graph->scope->target->is_live ? ABSENCE_MISSING
                                                                                   : ABSENCE_UNSURE;
    if (!is_omitted(graph, mapping) || (is_heap && was_cut_out_of_heap(context, mapping->range)))
        return ABSENCE_MISSING;
    /* Many a library never writes to its data, and nobody hides that from a core. */
    return !context->may_hide || module || is_spare_stack(graph, mapping->range) ||
                   is_droppable(context, mapping->range)
               ? ABSENCE_HARMLESS
               : ABSENCE_UNSURE;
}

static struct gap measure(const struct absence_context *context, const range_vec *absent,
                          bool is_heap)
{
    struct gap gap = {0};
    vec_each (range, absent) {
        enum absence absence = classify_absence(context, range->start, is_heap);
        if (absence == ABSENCE_HARMLESS)
            continue;
        if (!gap.first || (absence == ABSENCE_MISSING && !gap.missing))
            gap.first = range->start;
        if (absence == ABSENCE_MISSING)
            gap.missing += range->end - range->start;
    }
    return gap;
}

static void note_missing(struct graph *graph, struct gap gap, enum note_code code, const char *what)
{
    const char *advice =
        graph->scope->target->is_live
            ? "try again, or take a core with gcore"
            : "take a whole core if you can, with 0x3f in /proc/PID/coredump_filter";
    /* The last copy of a process has a note of its own on what it lacks. */
    if (gap.missing && !notes_find(&graph->scope->target->notes, NOTE_MEMORY_REAPED))
        notes_add(&graph->notes, code,
                  "%s of %s, from 0x%llx on, could not be read, so what only that points to looks "
                  "lost; %s",
                  human_bytes((double)gap.missing).text, what, (unsigned long long)gap.first,
                  advice);
}

static void note_unsure(struct graph *graph, uint64_t address)
{
    uint64_t bytes = 0;
    for (uint32_t i = graph->lost; i < graph->count; i++)
        bytes += graph_size(graph, graph->order[i]);
    double share = MAX((double)bytes / (double)graph->index.bytes,
                       (double)(graph->count - graph->lost) / graph->count);
    bool is_live = graph->scope->target->is_live;
    graph->doubt = is_live ? "one may be in shared memory that could not be read"
                           : "one may be in memory that the core leaves out";
    notes_add(&graph->notes, share >= MIN_PARTIAL_SHARE ? NOTE_ROOTS_MISSING : NOTE_LEAKS_UNPROVED,
              is_live
                  ? "no leak can be proved, since the shared memory at 0x%llx could not be read "
                    "whole; run as root, or take a core with 0x3f in /proc/PID/coredump_filter"
                  : "no leak can be proved, since the core leaves out the memory at 0x%llx, "
                    "which may be shared or marked MADV_DONTDUMP; use -p PID to be sure",
              (unsigned long long)address);
}

void unreadable_ranges_note(struct graph *graph, const range_vec *claimed)
{
    struct absence_context context = {.graph = graph};
    bool has_lost = graph->lost < graph->count;
    if (graph->absent_roots.len || graph->absent_objects.len) {
        vec_append(&context.claimed, claimed->at, claimed->len);
        ranges_merge(&context.claimed);
        context.may_hide = has_lost && hidden_pointers_may_call(graph, "madvise");
        if (context.may_hide)
            graph->runtimes.threads->list_droppable(graph_image(graph), &context.claimed,
                                                    &context.droppable);
        sort_unique(&context.droppable);
    }
    struct gap roots = measure(&context, &graph->absent_roots, false),
               objects = measure(&context, &graph->absent_objects, true);
    vec_free(&context.claimed);
    vec_free(&context.droppable);
    note_missing(graph, roots, NOTE_ROOTS_MISSING, "data, stacks or other mappings");
    note_missing(graph, objects, NOTE_OBJECTS_MISSING, "live objects");
    if (!graph->scope->target->threads.len)
        notes_add(&graph->notes, NOTE_ROOTS_MISSING,
                  "the core lists no threads, so their registers are missing; copy it again");
    if (!has_lost || roots.missing || objects.missing)
        return;
    struct kernel_doubt kernel = hidden_pointers_in_kernel(graph);
    vec_each (thread, &graph->scope->target->threads)
        if (!thread->has_registers && !graph->scope->target->runs_on)
            kernel = (struct kernel_doubt){
                "one may have been in the registers of a thread that was not traced",
                "'heapinspect leaks -p PID' reads those of a running process"};
    vec_each (mapping, &graph->scope->target->mappings.list)
        if (graph->scope->target->is_last_copy && mapping->is_shared &&
            (mapping->access & MAY_WRITE))
            kernel = (struct kernel_doubt){
                "one may have been in shared memory that the process had not touched",
                "'heapinspect leaks -p PID' reads all that of a running process"};
    if (kernel.reason) {
        graph->doubt = kernel.reason;
        notes_add(&graph->notes, NOTE_LEAKS_UNPROVED,
                  "no leak can be proved: where no pointer to an object was found, %s; %s",
                  kernel.reason, kernel.advice);
        return;
    }
    uint64_t unsure = roots.first ? roots.first : objects.first;
    if (!unsure)
        unsure = hidden_pointers_find_unlisted(graph);
    if (unsure)
        note_unsure(graph, unsure);
}
