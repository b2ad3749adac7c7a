#include "death/dying_stack.h"

#include "base/sort.h"
#include "base/text.h"
#include "heap/allocator.h"
#include "runtime/runtimes.h"
#include "symbolize/module_notes.h"
#include "unwind/elf/code.h"
#include "view/backtraces.h"

/* No compiler makes a function this long, but for generated parsers and interpreters. */
enum { MAX_CODE_DECODED = 256 << 10 };

struct unwinding {
    struct dying_stack *stack;
    size_t max_frames;
};

static bool take_frame(void *context, const struct stack_frame *frame)
{
    struct unwinding *unwinding = context;
    struct dying_stack *stack = unwinding->stack;
    if (stack->frames.len < MAX_NAMED_FRAMES)
        vec_push(&stack->frames, {.state = *frame});
    vec_push(&stack->addresses, frame->address);
    stack->outermost_top = MAX(frame->top, frame->bottom);
    return stack->addresses.len < unwinding->max_frames;
}

static bool is_runtime_library(const struct module *module)
{
    static const char *const others[] = {"libc++", "libc-2.", "libm.so", "ld-", "libstd-", NULL};
    return path_is_system_runtime(module->path) || path_is_c_library(module->path) ||
           starts_with_any(path_base(module->path), others);
}

static bool is_allocator_call(const struct dying_stack *stack, const struct module *module,
                              struct frame call)
{
    static const char *const entries[] = {
        "malloc",   "calloc",        "realloc",        "free",      "cfree",  "_int_",
        "memalign", "aligned_alloc", "posix_memalign", "sysmalloc", "tcache_"};
    const char *name = call.name + (starts_with(call.name, "__libc_") ? strlen("__libc_") : 0);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (ends_with(entries[i], "_")
                ? starts_with(name, entries[i]) && path_is_c_library(module->path)
                : !strcmp(name, entries[i]))
            return true;
    bool is_allocators = false;
    vec_each (heap, stack->heaps) {
        const struct own_frames *own = (*heap)->allocator->frames;
        if (!own || !range_has((*heap)->module, module->range.start))
            continue;
        struct frame_judge *judge = own_frames_open(own, NULL);
        is_allocators |= own->owns_name(judge, call.name, call.file);
        own_frames_close(own, judge);
    }
    return is_allocators;
}

static void name_frame(const struct dying_stack *stack, struct named_frame *frame)
{
    const struct heap_scope *scope = stack->image.scope;
    struct module *module = frame->module = modules_find(scope->modules, frame->state.address);
    frame->function = "";
    if (!module)
        return;
    struct binary *binary = image_binary(scope, module);
    uint64_t linked = frame->state.address - module->bias;
    struct frames calls = {0};
    if (binary) {
        image_dwarf(scope, module);
        binary_prepare(binary, &(u64_vec){&linked, 1, 1});
        calls = address_names_get(&binary->names, linked);
    }
    frame->is_allocator = image_is_allocator(module);
    bool may_be_own = !frame->is_allocator && !is_runtime_library(module);
    if (may_be_own && !calls.len)
        frame->own = (struct frame){.name = "", .system_name = "", .file = ""};
    for (size_t i = 0; i < calls.len; i++) {
        bool is_allocator = is_allocator_call(stack, module, calls.at[i]);
        frame->function = calls.at[i].name;
        frame->is_allocator |= is_allocator;
        if (may_be_own && !frame->own.name && !is_allocator &&
            !runtimes_owns_function(calls.at[i].name, calls.at[i].file))
            frame->own = calls.at[i];
    }
}

struct named_frame dying_stack_name(const struct dying_stack *stack, uint64_t address)
{
    struct named_frame frame = {.state.address = address};
    name_frame(stack, &frame);
    return frame;
}

void dying_stack_open(struct dying_stack *stack, struct image image, const heap_vec *heaps,
                      const struct thread *thread, size_t max_frames)
{
    *stack = (struct dying_stack){.image = image, .heaps = heaps, .thread = *thread};
    CLEANUP(unwinder_close)
    struct unwinder *unwinder = backtraces_unwinder(image.scope, image.memory);
    stack->is_whole = backtraces_walk(unwinder, image.scope->target, thread, take_frame,
                                      &(struct unwinding){stack, max_frames})
                          .is_whole;
    vec_each (frame, &stack->frames)
        name_frame(stack, frame);
}

void dying_stack_close(struct dying_stack *stack)
{
    vec_free(&stack->frames);
    vec_free(&stack->addresses);
}

void dying_stack_drop(struct dying_stack *stack, size_t count)
{
    stack->frames.len -= count;
    stack->addresses.len -= count;
    memmove(stack->frames.at, stack->frames.at + count,
            stack->frames.len * sizeof *stack->frames.at);
    memmove(stack->addresses.at, stack->addresses.at + count,
            stack->addresses.len * sizeof *stack->addresses.at);
}

size_t dying_stack_first_own(const struct dying_stack *stack)
{
    size_t index = 0;
    while (index < stack->frames.len && !stack->frames.at[index].own.name)
        index++;
    return index;
}

struct code_place frame_place(const struct named_frame *frame, struct intern *strings)
{
    const char *name = frame->own.name ? frame->own.name : frame->function;
    if (!frame->module)
        return (struct code_place){0};
    if (!*name)
        return (struct code_place){
            .function = intern_take(
                strings,
                text_format("%s+0x%llx", path_base(frame->module->path),
                            (unsigned long long)(frame->state.address - frame->module->bias)))};
    bool has_file = frame->own.name && *frame->own.file;
    return (struct code_place){intern_copy(strings, name),
                               has_file ? intern_copy(strings, frame->own.file) : NULL,
                               frame->own.line};
}

/* Returns the link-time address at which the function around an address starts, or that address. */
static uint64_t find_function(struct binary *binary, uint64_t address)
{
    AUTO_VEC range_vec functions = {0};
    code_list_functions(binary->file, &functions);
    size_t rank = vec_rank(&functions, start, address);
    if (rank && range_has(functions.at[rank - 1], address))
        return functions.at[rank - 1].start;
    struct symbol symbol = {0};
    struct symtab table = binary_symtab(binary, SYMTAB_FULL);
    symtab_lookup(&table, SYMBOLS_OF_CODE, &address, 1, &symbol);
    return symbol.name ? symbol.address : address;
}

instruction_vec dying_stack_code(const struct dying_stack *stack, size_t index)
{
    const struct named_frame *frame = &vec_at(&stack->frames, index);
    struct binary *binary = frame->module ? frame->module->binary : NULL;
    instruction_vec code = {0};
    if (!binary || !binary->file->has_code)
        return code;
    unsigned machine = stack->image.scope->target->machine;
    uint64_t bias = frame->module->bias, last = frame->state.address,
             start = find_function(binary, last - bias);
    if (last - bias - start <= MAX_CODE_DECODED)
        code = instructions_decode(machine, elf_file_at(binary->file, start), start + bias, last);
    /* Only the innermost frame is known to be at the start of an instruction. */
    if (!code.len && !index)
        code = instructions_decode(machine, elf_file_at(binary->file, last - bias), last, last);
    return code;
}

struct slice dying_stack_argument(const struct dying_stack *stack, size_t index, size_t argument)
{
    if (!index || index >= stack->frames.len)
        return (struct slice){0};
    AUTO_VEC instruction_vec code = dying_stack_code(stack, index);
    return slice_argument(&(struct slice_source){stack->image.scope->target->machine, &code,
                                                 &stack->frames.at[index].state,
                                                 stack->image.memory},
                          argument);
}
