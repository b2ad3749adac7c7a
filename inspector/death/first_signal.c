#include "death/first_signal.h"

#include <elf.h>
#include <signal.h>

#include "death/fault.h"
#include "view/backtraces.h"

/* Offsets in the kernel's record of a signal. On x86-64 that is a ucontext_t and then a siginfo_t,
 * and on aarch64 the other way round. */
enum {
    X86_TRAP = 40 + 20 * 8,
    X86_FAULT_ADDRESS = 40 + 22 * 8,
    X86_INFO = 304,
    ARM_FAULT_ADDRESS = 128 + 176,
    ARM_SECOND_CONTEXT = 128 + 464 + 528,
};
enum { TRAP_INVALID_OPCODE = 6, TRAP_STACK_SEGMENT = 12, TRAP_PROTECTION = 13, TRAP_PAGE = 14 };
/* The kernel adds a context with this tag only after a fault. */
enum { ARM_ESR_MAGIC = 0x45535201 };
/* raise() and abort() are within this many frames of their system call. */
enum { FRAMES_OF_RAISE = 4 };

static bool is_within(const struct dying_stack *stack, size_t first, const char *function)
{
    for (size_t i = first; i < MIN(stack->frames.len, first + FRAMES_OF_RAISE); i++)
        if (!strcmp(stack->frames.at[i].function, function))
            return true;
    return false;
}

/* Returns the fault that the processor's state tells of, which the kernel always saves. */
static struct signal_info read_trap(struct image image, uint64_t record)
{
    uint64_t magic;
    if (image.scope->target->machine != EM_X86_64)
        return memory_uint(image.memory, record + ARM_SECOND_CONTEXT, 4, &magic) &&
                       magic == ARM_ESR_MAGIC
                   ? (struct signal_info){SIGSEGV, SEGV_MAPERR,
                                          memory_pointer(image.memory, record + ARM_FAULT_ADDRESS),
                                          0}
                   : (struct signal_info){0};
    switch (memory_pointer(image.memory, record + X86_TRAP)) {
    case TRAP_PAGE:
        return (struct signal_info){SIGSEGV, SEGV_MAPERR,
                                    memory_pointer(image.memory, record + X86_FAULT_ADDRESS), 0};
    case TRAP_PROTECTION:
        return (struct signal_info){.number = SIGSEGV, .code = SI_KERNEL};
    case TRAP_STACK_SEGMENT:
        return (struct signal_info){.number = SIGBUS, .code = SI_KERNEL};
    case TRAP_INVALID_OPCODE:
        return (struct signal_info){.number = SIGILL, .code = ILL_ILLOPN};
    default:
        return (struct signal_info){0};
    }
}

/* The kernel fills in the siginfo_t only for a handler with SA_SIGINFO, so it may be old bytes of
 * the stack. The trap may be that of an earlier fault. Each is checked against the other. */
static struct signal_info read_record(struct image image, uint64_t record)
{
    uint8_t bytes[SIGNAL_INFO_BYTES] = {0};
    memory_read(image.memory, record + (image.scope->target->machine == EM_X86_64 ? X86_INFO : 0),
                bytes, sizeof bytes);
    struct signal_info info = signal_info_parse((struct bytes){bytes, sizeof bytes}),
                       trap = read_trap(image, record);
    if (!signal_is_fault(info))
        return !trap.number || info.sender ? info : trap;
    bool is_of_memory = info.number == SIGSEGV || info.number == SIGBUS;
    return !is_of_memory || (trap.number && trap.address == info.address) ? info : trap;
}

static bool is_asked_for(int own_pid, struct signal_info info)
{
    return signal_was_sent(info) ? info.sender != own_pid : info.number == SIGQUIT;
}

static bool is_at_division(const struct dying_stack *stack, size_t index)
{
    AUTO_VEC instruction_vec code = dying_stack_code(stack, index);
    return code.len && vec_last(&code)->operation == OPERATION_DIVIDE;
}

/* A signal that a handler raises again is blocked until the handler returns. It then arrives in the
 * state that the first one interrupted, and the handler's frames are gone. */
static void pass_returned_handler(const struct dying_stack *stack, struct first_signal *first)
{
    int number = first->info.number;
    if (!stack->frames.len ||
        thread_is_in_system_call(&stack->thread, stack->image.scope->target->machine) ||
        is_within(stack, 0, "abort") || is_within(stack, 0, "raise") || is_within(stack, 0, "kill"))
        return;
    struct signal_info info = {.number = number, .code = SEGV_MAPERR};
    info = signal_is_fault(info) ? fault_replay(stack, number) : (struct signal_info){0};
    *first = (struct first_signal){
        info.number ? info : (struct signal_info){.number = number, .code = SI_USER}, true};
}

/* Returns the signal that interrupted a frame, given the `next` one, which its handler caused. The
 * result is all zeros if it is not known. */
static struct signal_info signal_at(const struct dying_stack *stack, size_t index,
                                    struct signal_info next, int own_pid)
{
    struct signal_info info =
        read_record(stack->image, stack->frames.at[index].state.signal_record);
    if (signal_is_fault(info) || info.sender)
        return info;
    if (is_within(stack, index, "abort"))
        return (struct signal_info){SIGABRT, SI_TKILL, 0, own_pid};
    if (is_within(stack, index, "raise"))
        return (struct signal_info){next.number, SI_TKILL, 0, own_pid};
    if (is_at_division(stack, index))
        return (struct signal_info){.number = SIGFPE, .code = FPE_INTDIV};
    /* A handler that does not abort raises the signal that it got, which came from outside. */
    if (!info.number && signal_was_sent(next) && !is_within(stack, 0, "abort"))
        return (struct signal_info){.number = next.number, .code = SI_USER};
    return info;
}

static void pass_handlers(struct dying_stack *stack, struct first_signal *first, int own_pid)
{
    for (size_t i = 1; i < stack->frames.len; i++) {
        if (!stack->frames.at[i].state.signal_record)
            continue;
        struct signal_info earlier = signal_at(stack, i, first->info, own_pid);
        if (!signal_dumps_core(earlier.number))
            continue;
        *first = (struct first_signal){earlier, true};
        dying_stack_drop(stack, i);
        i = 0;
    }
}

struct handler_search {
    struct image image;
    int own_pid;
    size_t frames_left;
    bool is_found;
};

static bool find_handler(void *context, const struct stack_frame *frame)
{
    struct handler_search *search = context;
    if (frame->signal_record) {
        struct signal_info info = read_record(search->image, frame->signal_record);
        search->is_found = signal_is_fault(info) || (signal_dumps_core(info.number) &&
                                                     info.sender && info.sender != search->own_pid);
    }
    return !search->is_found && --search->frames_left;
}

/* Some handlers hand the signal to another thread, which then ends the process. */
static void try_other_threads(struct dying_stack *stack, struct first_signal *first, int own_pid)
{
    struct image image = stack->image;
    const struct target *target = image.scope->target;
    CLEANUP(unwinder_close)
    struct unwinder *unwinder = backtraces_unwinder(image.scope, image.memory);
    vec_each (thread, &target->threads) {
        struct handler_search search = {image, own_pid, MAX_NAMED_FRAMES, false};
        if (thread->tid != stack->thread.tid)
            backtraces_walk(unwinder, target, thread, find_handler, &search);
        if (!search.is_found)
            continue;
        dying_stack_close(stack);
        dying_stack_open(stack, image, stack->heaps, thread, MAX_UNWOUND_FRAMES);
        pass_handlers(stack, first, own_pid);
        return;
    }
}

struct first_signal first_signal_find(struct dying_stack *stack, struct signal_info last,
                                      int own_pid)
{
    struct first_signal first = {last, false};
    if (signal_was_sent(last) && !is_asked_for(own_pid, last))
        pass_returned_handler(stack, &first);
    if (!is_asked_for(own_pid, first.info))
        pass_handlers(stack, &first, own_pid);
    if (signal_was_sent(first.info) && !is_asked_for(own_pid, first.info))
        try_other_threads(stack, &first, own_pid);
    return is_asked_for(own_pid, first.info) ? (struct first_signal){0} : first;
}
