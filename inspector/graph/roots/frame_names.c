#include "graph/roots/frame_names.h"

#include "base/sort.h"
#include "base/text.h"
#include "heap/allocator.h"
#include "runtime/image.h"
#include "symbolize/module_notes.h"
#include "unwind/frames/locals.h"
#include "view/backtraces.h"

enum {
    MAX_ALLOCATOR_FRAMES = 16,
    /* In a deeper stack, the frames between these many at each end are a recursion. They are named
     * after their functions alone. */
    FRAMES_WITH_VARIABLES = 1024,
    MAX_LOCAL_SIZE = 1 << 20,
    PRIORITIES_OF_A_THREAD = 2 * MAX_UNWOUND_FRAMES
};

struct frame_namer {
    struct root_search *search;
    struct unwinder *unwinder;
    struct locals *locals;
    local_vec found;
    VEC(struct frame_judge *) judges; /* beside the heaps */

    const struct thread_roots *roots;
    struct map name_of_address; /* of the frames' functions */
    uint32_t depth, frame_count;
    enum in_allocator in_allocator;
};

struct frame_namer *frame_namer_open(struct root_search *search)
{
    struct frame_namer *namer = alloc_zeroed(1, sizeof *namer);
    *namer = (struct frame_namer){
        .search = search,
        .unwinder = backtraces_unwinder(search->graph->scope, search->graph->memory),
        .locals = locals_open()};
    while (namer->judges.len < search->heaps->len)
        vec_push(&namer->judges, NULL);
    return namer;
}

void frame_namer_close(struct frame_namer **namer)
{
    struct frame_namer *self = *namer;
    for (size_t i = 0; i < self->judges.len; i++)
        if (self->judges.at[i])
            own_frames_close(self->search->heaps->at[i]->allocator->frames, self->judges.at[i]);
    unwinder_close(&self->unwinder);
    locals_close(&self->locals);
    vec_free(&self->found);
    map_free(&self->name_of_address);
    vec_free(&self->judges);
    alloc_free(self);
}

/* The function of a frame, and the calls that are inlined into it there. */
struct place_in_code {
    struct module *module;
    struct binary *binary;
    uint64_t address; /* at link time */
    struct frames calls;
};

static struct place_in_code look_up(struct frame_namer *namer, const struct stack_frame *frame)
{
    struct place_in_code place = {
        .module = modules_find(namer->search->graph->scope->modules, frame->address)};
    place.binary = place.module ? roots_binary(namer->search, place.module) : NULL;
    place.address = frame->address - (place.module ? place.module->bias : 0);
    if (place.binary) {
        if (!path_is_system_runtime(place.module->path))
            binary_dwarf_for_frames(place.binary);
        binary_prepare(place.binary, &(u64_vec){&place.address, 1, 1});
        place.calls = address_names_get(&place.binary->names, place.address);
    }
    return place;
}

/* A new string. `depth` counts the inlined calls from the outside. */
static char *function_name(struct place_in_code place, unsigned depth)
{
    const char *name =
        depth < place.calls.len ? place.calls.at[place.calls.len - 1 - depth].name : "";
    if (*name)
        return text_copy(name);
    if (!place.module)
        return text_copy("[unknown function]");
    return text_format("%s+0x%llx", path_base(place.module->path),
                       (unsigned long long)place.address);
}

static enum in_allocator classify_frame(struct frame_namer *namer, const struct stack_frame *frame)
{
    enum in_allocator validity = NOT_IN_ALLOCATOR;
    for (size_t i = 0; i < namer->judges.len; i++) {
        const struct heap *heap = namer->search->heaps->at[i];
        const struct own_frames *own = heap->allocator->frames;
        if (!range_has(heap->module, frame->address) || !own)
            continue;
        if (own->is_library(heap_module_path(heap)))
            return IN_ALLOCATOR;
        struct place_in_code place = look_up(namer, frame);
        struct frame_judge **judge = &namer->judges.at[i];
        *judge = *judge ? *judge : own_frames_open(own, place.binary);
        for (size_t call = 0; call < place.calls.len; call++)
            if (own->owns_name(*judge, place.calls.at[call].name, place.calls.at[call].file))
                return IN_ALLOCATOR;
        if (place.binary && !place.calls.len && own->owns_address &&
            own->owns_address(*judge, place.address))
            return IN_ALLOCATOR;
        validity = place.calls.len ? validity : PERHAPS_IN_ALLOCATOR;
    }
    return validity;
}

/* Indexes of roots. */
struct run_of_roots {
    size_t first, end;
};

static struct run_of_roots roots_within(const struct frame_namer *namer, struct range range)
{
    size_t first = namer->roots->first, count = namer->roots->end - first;
    if (!count || range.start >= range.end)
        return (struct run_of_roots){0};
    const struct root *roots = &namer->search->graph->roots.at[first];
    return (struct run_of_roots){
        first + lower_bound_by(&roots->address, count, sizeof *roots, range.start),
        first + lower_bound_by(&roots->address, count, sizeof *roots, range.end)};
}

static struct run_of_roots roots_in_register(const struct frame_namer *namer,
                                             const struct stack_frame *frame, unsigned number)
{
    uint64_t saved_at = frame->saved_at[number];
    uint32_t root = namer->roots->of_register[number];
    if (!frame_knows(frame, number) || (!saved_at && root == NONE))
        return (struct run_of_roots){0};
    return saved_at ? roots_within(namer, (struct range){saved_at, saved_at + 1})
                    : (struct run_of_roots){root, root + 1};
}

/* Outer frames claim first, and the main thread's before any other's, since they lend what the
 * others use. */
static uint32_t current_priority(const struct frame_namer *namer)
{
    const struct target *target = namer->search->graph->scope->target;
    bool is_main = target->threads.at[namer->roots->thread].tid == target->pid;
    return (is_main ? 1U : 2U) * PRIORITIES_OF_A_THREAD - namer->depth;
}
static void give_name(struct frame_namer *namer, struct run_of_roots run, uint32_t name,
                      enum root_class class)
{
    uint32_t priority = current_priority(namer);
    for (size_t i = run.first; i < run.end; i++) {
        struct root *root = &namer->search->graph->roots.at[i];
        if (root->class == ROOT_LOCAL && (class != ROOT_LOCAL || root->priority == priority))
            continue;
        root->name = name;
        root->class = class;
        root->priority = priority;
    }
}

/* Takes the pieces of one variable, and returns the first of the next. */
static const struct local *name_variable(struct frame_namer *namer, const struct stack_frame *frame,
                                         struct place_in_code place, struct debug_info *info,
                                         const struct local *first)
{
    struct root_search *search = namer->search;
    AUTO_VEC piece_vec pieces = {0};
    const struct type *type = type_of_entry(search->graph->types, info, first->variable);
    uint32_t name = NONE;
    const struct local *local = first;
    for (; local <= vec_last(&namer->found) && local->variable.bytes == first->variable.bytes;
         local++) {
        struct range range = local->range;
        /* Its own unit may only declare the type. */
        if (range.start && !local->size && type->size <= MAX_LOCAL_SIZE)
            range.end = MAX(range.end, range.start + type->size);
        struct run_of_roots run = local->is_in_register
                                      ? roots_in_register(namer, frame, local->number)
                                      : roots_within(namer, range);
        vec_push(&pieces, {local->offset, local->size, local->range.start, local->value});
        if (name == NONE && (run.first < run.end ||
                             index_find(&search->graph->index, local->value).object != NONE)) {
            AUTO_FREE char *function = function_name(place, local->depth);
            name = root_names_add(&search->graph->root_names, STORAGE_STACK, local->name, function);
        }
        give_name(namer, run, name, ROOT_LOCAL);
    }
    if (name != NONE)
        typed_roots_add(
            search->typed,
            (struct typed_root){.type = type, .name = name, .priority = current_priority(namer)},
            &pieces);
    return local;
}

static void name_variables(struct frame_namer *namer, const struct stack_frame *frame,
                           struct place_in_code place)
{
    struct debug_info *info = image_dwarf(namer->search->graph->scope, place.module);
    if (!info)
        return;
    locals_find(namer->locals, info, place.address, namer->search->graph->memory, frame,
                &namer->found);
    for (const struct local *next = namer->found.at;
         namer->found.len && next <= vec_last(&namer->found);)
        next = name_variable(namer, frame, place, info, next);
}

static bool name_frame(void *context, const struct stack_frame *frame)
{
    struct frame_namer *namer = context;
    enum in_allocator here =
        namer->depth++ < MAX_ALLOCATOR_FRAMES ? classify_frame(namer, frame) : NOT_IN_ALLOCATOR;
    namer->in_allocator = MAX(namer->in_allocator, here);

    /* A function that changes a callee-saved register saves it first. So the value belongs to the
     * outermost frame that has it in that register or saved slot, and each outer frame renames it.
     */
    struct run_of_roots runs[MAX_REGISTERS + 1];
    size_t count = 0;
    runs[0] = roots_within(namer, (struct range){frame->bottom, frame->top});
    count += runs[0].first < runs[0].end;
    bool has_variables = namer->depth <= FRAMES_WITH_VARIABLES ||
                         namer->depth + FRAMES_WITH_VARIABLES > namer->frame_count;
    for (unsigned i = 0; has_variables && i < MAX_REGISTERS; i++) {
        runs[count] = roots_in_register(namer, frame, i);
        count += runs[count].first < runs[count].end;
    }
    if (!count)
        return true;
    uint32_t *name = map_at(&namer->name_of_address, frame->address);
    if (*name == NONE) {
        AUTO_FREE char *function = function_name(look_up(namer, frame), 0);
        *name = roots_name(namer->search, STORAGE_STACK, "%s", function);
    }
    for (size_t i = 0; i < count; i++)
        give_name(namer, runs[i], *name, ROOT_STACK);
    if (has_variables)
        name_variables(namer, frame, look_up(namer, frame));
    return true;
}

enum in_allocator frame_namer_name(struct frame_namer *namer, const struct thread_roots *roots)
{
    const struct target *target = namer->search->graph->scope->target;
    namer->roots = roots;
    namer->depth = 0;
    namer->in_allocator = NOT_IN_ALLOCATOR;
    backtraces_walk(namer->unwinder, target, &target->threads.at[roots->thread], name_frame, namer);
    return namer->in_allocator;
}

struct measuring {
    struct range stack;
    uint64_t lowest, outermost, next_inner;
    uint32_t frame_count;
};

static bool measure_frame(void *context, const struct stack_frame *frame)
{
    struct measuring *self = context;
    if (range_has(self->stack, frame->bottom))
        self->lowest = MIN(self->lowest, frame->bottom);
    self->frame_count++;
    self->next_inner = self->outermost;
    self->outermost = frame->address;
    return true;
}

struct stack_extent frame_namer_measure(struct frame_namer *namer, const struct thread *thread,
                                        struct range stack)
{
    const struct heap_scope *scope = namer->search->graph->scope;
    struct measuring self = {.stack = stack, .lowest = thread->in_stack};
    struct unwound unwound =
        backtraces_walk(namer->unwinder, scope->target, thread, measure_frame, &self);
    namer->frame_count = self.frame_count;
    /* The outermost frame of a thread calls the C library, and that of a fiber calls the program.
     */
    const struct module *callee = modules_find(scope->modules, self.next_inner),
                        *outermost = modules_find(scope->modules, self.outermost);
    bool is_static = callee && callee->is_main && callee->has_header && !callee->header.dynamic;
    if (unwound.is_whole && callee && (is_static || path_is_c_library(callee->path)))
        return (struct stack_extent){self.lowest, ENDS_AT_ENTRY};
    bool is_fiber = callee && outermost && callee != outermost &&
                    !path_is_c_library(callee->path) && self.lowest &&
                    (unwound.is_whole || (outermost->binary && path_is_c_library(outermost->path)));
    return (struct stack_extent){self.lowest, is_fiber ? ENDS_IN_FIBER : ENDS_UNKNOWN};
}
