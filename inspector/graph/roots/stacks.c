#include "graph/roots/stacks.h"

#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"
#include "graph/roots/frame_names.h"

/* A leaf function may keep values this far below its stack pointer. */
enum { RED_ZONE = 128 };

/* A descriptor holds the address at which its stack's mapping begins. A mapped chunk often ends
 * there, and that word is no pointer past the chunk. */
static void scan_libc_fields(struct root_search *search, struct range fields, struct root model)
{
    struct graph *graph = search->graph;
    size_t kept = graph->roots.len;
    roots_scan(search, fields, model);
    for (size_t i = kept; i < graph->roots.len; i++) {
        struct root root = graph->roots.at[i];
        uint64_t end = index_range(&graph->index, edge_target(root.edge)).end, word;
        if (end % PAGE || !memory_read(graph->memory, root.address, &word, sizeof word) ||
            word != end)
            graph->roots.at[kept++] = root;
    }
    graph->roots.len = kept;
}

/* The values of a thread's keys are variables. Any other word of its descriptor may be stale. */
static void scan_descriptor(struct root_search *search, struct thread_layout layout,
                            uint32_t thread)
{
    struct range descriptor = layout.descriptor, keys = layout.keys;
    struct root rest = {.name = roots_name(search, STORAGE_THREAD_LOCAL, "thread descriptor"),
                        .thread = thread,
                        .class = ROOT_STACK};

    roots_scan(search, keys,
               (struct root){.name = roots_name(search, STORAGE_THREAD_LOCAL, "pthread keys"),
                             .thread = thread,
                             .class = ROOT_VARIABLE});
    for (struct range part;
         ranges_next_outside(&(range_vec){&keys, keys.end > keys.start, 1}, &descriptor, &part);)
        scan_libc_fields(search, part, rest);
}

static void scan_registers(struct root_search *search, const uint64_t *words, size_t count,
                           struct root model, uint32_t *root_of_word)
{
    struct scanner *scanner = &search->scanner;
    scanner->edges.len = scanner->places.len = 0;
    scan_words(scanner, 0, words, count, NONE);
    for (size_t i = 0; i < scanner->edges.len; i++) {
        model.edge = scanner->edges.at[i];
        if (root_of_word)
            root_of_word[vec_at(&scanner->places, i) / sizeof *words] =
                (uint32_t)search->graph->roots.len;
        vec_push(&search->graph->roots, model);
    }
}

struct cache_search {
    const range_vec *caches;
    const struct range *found;
};

static bool find_cache(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct cache_search *search = context;
    return !(search->found = ranges_find(search->caches, words[0]));
}

/* A thread that is refilling its cache has taken objects that the cache does not count yet, and
 * they would look lost. So the cache of a thread that is inside an allocator is a root. */
static void scan_cache(struct root_search *search, uint32_t number)
{
    const struct target *target = search->graph->scope->target;
    struct cache_search caches = {&search->graph->index.caches, NULL};
    memory_scan(search->graph->memory, target_thread_storage(target, &target->threads.at[number]),
                find_cache, &caches);
    if (caches.found)
        roots_scan(search, *caches.found,
                   (struct root){.name = roots_name(search, STORAGE_OTHER, ROOT_IN_FLIGHT),
                                 .thread = number,
                                 .class = ROOT_MAPPING});
}

static void scan_thread(struct root_search *search, struct frame_namer *namer, uint32_t number,
                        struct range stack)
{
    struct graph *graph = search->graph;
    const struct target *target = graph->scope->target;
    const struct thread *thread = &target->threads.at[number];
    struct root model = {.name = roots_name(search, STORAGE_STACK, "[unknown function]"),
                         .thread = number,
                         .priority = UINT32_MAX,
                         .class = ROOT_STACK};
    struct thread_roots roots = {.thread = number, .first = graph->roots.len};

    /* On a signal's or a fiber's stack, there is no telling how much of its own is in use. */
    bool is_on_its_stack =
        thread_instruction(thread, target->machine) && range_has(stack, thread->in_stack);
    struct stack_extent extent = frame_namer_measure(namer, thread, stack);
    uint64_t bottom = is_on_its_stack ? MAX(extent.lowest - RED_ZONE, stack.start) : stack.start;
    roots_scan(search, (struct range){bottom, stack.end}, model);
    roots.end = graph->roots.len;
    vec_push(&graph->stacks_in_use, {bottom, stack.end});
    /* A stack that is most of a heap object has been scanned now, and its dead part must not be
     * scanned as that object. */
    struct slot slot = index_find(&graph->index, stack.start);
    if (slot.object != NONE && stack.end - stack.start > slot.size - slot.size / 4)
        vec_push(&search->taken_objects, slot.object);

    uint64_t registers[MAX_REGISTERS] = {0};
    memset(roots.of_register, 0xff, sizeof roots.of_register);
    thread_dwarf_registers(thread, target->machine, registers);
    model.name = roots_name(search, STORAGE_STACK, "[registers]");
    scan_registers(search, registers, MAX_REGISTERS, model, roots.of_register);
    if (thread_vectors_matter(thread, target->machine))
        scan_registers(search, thread->vectors, VECTOR_WORDS, model, NULL);
    enum in_allocator in_allocator = frame_namer_name(namer, &roots);
    if (in_allocator)
        vec_push(&graph->threads_in_allocator, number);
    bool is_sure = in_allocator == IN_ALLOCATOR || !thread_instruction(thread, target->machine);
    search->scanner.strongest = is_sure ? EDGE_START : EDGE_DOUBTFUL;
    if (is_sure || (in_allocator && !thread_is_in_system_call(thread, target->machine)))
        scan_cache(search, number);

    /* The stack below the stack pointer is stale, but for two cases. Where the registers are not
     * known, what is only in one of them has often been pushed at some time. And a fiber may have
     * its stack in a local array, above the frames that it was called from. */
    model = (struct root){.name = roots_name(search, STORAGE_OTHER, "[below the stack pointer]"),
                          .thread = number,
                          .class = ROOT_MAPPING};
    search->scanner.strongest =
        thread->has_registers && extent.end == ENDS_UNKNOWN ? EDGE_DOUBTFUL : EDGE_START;
    if (!thread->has_registers || extent.end != ENDS_AT_ENTRY)
        roots_scan(search, (struct range){stack.start, bottom}, model);
    search->scanner.strongest = EDGE_START;
    vec_push(&search->newly_taken, stack);
}

/* Whatever a thread that has ended left on its stack is stale, but its descriptor still owns its
 * dynamic TLS, and its result until it is joined. */
static void scan_ended_threads(struct root_search *search)
{
    const struct graph *graph = search->graph;
    AUTO_VEC thread_layout_vec ended = {0};
    graph->runtimes.threads->list_ended(graph_image(graph), &ended);
    vec_each (thread, &ended) {
        scan_libc_fields(search, thread->descriptor,
                         (struct root){.name = roots_name(search, STORAGE_OTHER,
                                                          "[descriptor of an ended thread]"),
                                       .thread = NONE,
                                       .class = ROOT_MAPPING});
        /* A stack that the program gave may serve it for something else by now. */
        if (!modules_find(graph->scope->modules, thread->stack.start))
            vec_push(&search->newly_taken, thread->stack);
    }
}

static uint64_t total_size(const range_vec *ranges)
{
    uint64_t total = 0;
    vec_each (range, ranges)
        total += range->end - range->start;
    return total;
}

/* Stacks overlap only in a damaged core, and each would then cost a scan of the same memory. */
static bool overlap_widely(const range_vec *stacks)
{
    AUTO_VEC range_vec merged = {0};
    vec_append(&merged, stacks->at, stacks->len);
    ranges_merge(&merged);
    return total_size(stacks) > 2 * total_size(&merged);
}

void stacks_scan(struct root_search *search)
{
    const struct target *target = search->graph->scope->target;
    AUTO_VEC range_vec stacks = {0};
    CLEANUP(map_free) struct map seen = {0};
    for (uint32_t i = 0; i < target->threads.len; i++) {
        struct thread_layout found = search->graph->runtimes.threads->find(
            graph_image(search->graph), &target->threads.at[i], &search->graph->notes);
        scan_descriptor(search, found, i);
        vec_push(&stacks, map_add(&seen, found.stack.end) ? found.stack : (struct range){0});
    }
    roots_settle(search);
    bool is_senseless = overlap_widely(&stacks);
    CLEANUP(frame_namer_close) struct frame_namer *namer = frame_namer_open(search);
    for (uint32_t i = 0; i < stacks.len; i++)
        scan_thread(search, namer, i, is_senseless ? (struct range){0} : stacks.at[i]);
    roots_settle(search);
    if (!is_senseless)
        scan_ended_threads(search);
}
