#include "death/examine.h"

#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "death/first_signal.h"
#include "death/recursion.h"
#include "death/request.h"
#include "runtime/runtimes.h"
#include "runtime/script_frames.h"
#include "unwind/frames/unwinder.h"

struct death_source death_source_of(const struct heap_scope *scope, const heap_vec *heaps,
                                    const struct target *core, bool shows_contents)
{
    struct death_source source = {.image = {scope, &scope->target->memory},
                                  .heaps = heaps,
                                  .thread = core->threads.at,
                                  .own_pid = core->pid,
                                  .shows_contents = shows_contents};
    /* A debugger's core names the signal by which the debugger stopped the process. */
    if (core->is_live || !core->threads.len || (core->is_by_debugger && core->signal == SIGTRAP))
        return source;
    if (core->is_last_copy && !core->signal_info.number)
        source.thread = NULL;
    source.signal = core->signal_info.number == core->signal
                        ? core->signal_info
                        : (struct signal_info){.number = core->signal, .code = SI_KERNEL};
    return source;
}

static bool is_system_library(const struct module *module)
{
    static const char *const folders[] = {"/usr/lib", "/lib", NULL};
    return !module->is_main && starts_with_any(module->path, folders);
}

static void find_frames(const struct dying_stack *stack, struct death *death)
{
    size_t own = dying_stack_first_own(stack);
    const struct named_frame *frames = stack->frames.at;
    for (size_t i = 0; i < own; i++)
        death->is_in_allocator |= frames[i].is_allocator;
    if (own == stack->frames.len) {
        death->frame = own ? frame_place(frames, &death->strings) : death->frame;
        return;
    }
    death->frame = frame_place(&frames[own], &death->strings);
    if (own && *frames[own - 1].function)
        death->callee = intern_copy(&death->strings, frames[own - 1].function);
    for (size_t i = own + 1; i < stack->frames.len && death->caller_count < MAX_CALLERS; i++)
        if (frames[i].own.name && *frames[i].own.name && strcmp(frames[i].own.name, "_start") != 0)
            death->callers[death->caller_count++] =
                intern_copy(&death->strings, frames[i].own.name);
    for (size_t i = own + 1;
         is_system_library(frames[own].module) && !death->caller.function && i < stack->frames.len;
         i++)
        if (frames[i].own.name && !is_system_library(frames[i].module))
            death->caller = frame_place(&frames[i], &death->strings);
}

static void take_request(const struct dying_stack *stack, struct death *death)
{
    death->requested = request_size(stack);
    death->in_use = request_bytes_mapped(stack->image.scope->target);
    death->kind = request_verdict(death->requested, death->in_use);
}

void death_set_in_use(struct death *death, uint64_t bytes)
{
    if (!death->in_use || !bytes)
        return;
    death->in_use = bytes;
    death->kind = request_verdict(death->requested, bytes);
}

static void take_fault(const struct death_source *source, struct signal_info info,
                       struct death *death, struct examination *examination)
{
    const struct dying_stack *stack = &examination->stack;
    if (info.code != SI_KERNEL && stack_has_overflowed(stack, info.address)) {
        death->kind = DEATH_STACK_OVERFLOW;
        death->has_address = true;
        death->address = info.address;
        death->recursion = recursion_describe(stack, &death->strings);
        return;
    }
    struct fault fault = examination->fault = fault_examine(stack, info);
    death->kind = fault.kind;
    death->access = fault.access;
    death->is_text = fault.kind == DEATH_WILD_POINTER && word_is_text(fault.pointer.base);
    /* What no mapping could have is no address at all, but eight bytes of the program's data. */
    death->has_address =
        fault.pointer.is_known && (source->shows_contents || fault.kind != DEATH_WILD_POINTER ||
                                   (!death->is_text && fault.pointer.value <= UINT16_MAX));
    death->address = death->has_address ? fault.pointer.value : 0;
}

static void take_last_words(const struct death_source *source, struct death *death,
                            struct examination *examination)
{
    static const enum death_kind kinds[] = {
        [WORDS_FATAL] = DEATH_ABORT,
        [WORDS_ASSERTION] = DEATH_ASSERTION,
        [WORDS_EXCEPTION] = DEATH_EXCEPTION,
        [WORDS_PANIC] = DEATH_PANIC,
        [WORDS_DOUBLE_FREE] = DEATH_DOUBLE_FREE,
        [WORDS_FREE_OF_UNUSED] = DEATH_HEAP_DAMAGE,
        [WORDS_INVALID_FREE] = DEATH_INVALID_FREE,
        [WORDS_HEAP_CORRUPT] = DEATH_HEAP_DAMAGE,
        [WORDS_STACK_SMASHED] = DEATH_STACK_SMASHED,
        [WORDS_NO_MEMORY] = DEATH_ALLOCATION_FAILED,
        [WORDS_IMPOSSIBLE_SIZE] = DEATH_ABSURD_REQUEST,
        [WORDS_MANAGED_FULL] = DEATH_HEAP_FULL,
    };
    const struct dying_stack *stack = &examination->stack;
    struct last_words words = runtimes_last_words(&(struct dying_thread){
        stack->image, &stack->thread, stack->frames.at, stack->frames.len, source->shows_contents});
    examination->words = words.kind;
    if (!words.kind)
        return;
    death->kind = kinds[words.kind];
    death->is_guess = words.is_guess;
    death->is_withheld = words.is_withheld;
    death->subject = words.subject ? intern_take(&death->strings, words.subject) : NULL;
    death->message = words.message ? intern_take(&death->strings, words.message) : NULL;
    if (words.kind == WORDS_NO_MEMORY)
        take_request(stack, death);
}

/* A C program meets a failed allocation as a null pointer, and either uses that or gives up. Only
 * errno remembers, and it may be that of an earlier call. */
static void check_errno(const struct dying_stack *stack, struct death *death)
{
    bool may_follow = death->kind == DEATH_NULL_POINTER || death->kind == DEATH_ASSERTION ||
                      (death->kind == DEATH_ABORT && !death->message);
    if (!may_follow ||
        runtimes_detect(NULL).threads->read_errno(stack->image, &stack->thread) != ENOMEM)
        return;
    take_request(stack, death);
    death->is_guess = death->is_by_errno = true;
}

static void find_script_frame(const struct death_source *source, struct death *death)
{
    CLEANUP(notes_free) note_vec notes = {0};
    CLEANUP(script_frames_close)
    struct script_frames script = script_frames_open(source->image, &notes);
    const thread_vec *threads = &source->image.scope->target->threads;
    vec_each (frame, &script.frames.list) {
        if (vec_at(threads, frame->thread).tid != death->tid)
            continue;
        death->language = script.rules->language;
        death->script = (struct code_place){intern_copy(&death->strings, frame->function),
                                            intern_copy(&death->strings, frame->file), frame->line};
        return;
    }
}

void death_examine(const struct death_source *source, struct death *death,
                   struct examination *examination)
{
    *death = (struct death){0};
    *examination = (struct examination){0};
    if (!signal_dumps_core(source->signal.number))
        return;
    if (!source->thread) {
        *death = (struct death){.kind = DEATH_SIGNAL, .signal = source->signal.number};
        return;
    }
    struct dying_stack *stack = &examination->stack;
    dying_stack_open(stack, source->image, source->heaps, source->thread, MAX_UNWOUND_FRAMES);
    struct first_signal first = first_signal_find(stack, source->signal, source->own_pid);
    int signal = first.info.number;
    if (!signal)
        return;
    *death = (struct death){.kind = signal == SIGABRT ? DEATH_ABORT : DEATH_SIGNAL,
                            .signal = signal,
                            .tid = stack->thread.tid,
                            .passed_handler = first.passed_handler};
    find_frames(stack, death);
    find_script_frame(source, death);
    if (signal_is_fault(first.info) && (signal == SIGSEGV || signal == SIGBUS))
        take_fault(source, first.info, death, examination);
    else if (signal == SIGABRT || signal == SIGILL || signal == SIGTRAP)
        take_last_words(source, death, examination);
    check_errno(stack, death);
}

void examination_close(struct examination *examination)
{
    dying_stack_close(&examination->stack);
}
