#include "target/last_threads.h"

#include <elf.h>

#include "base/clock.h"
#include "target/ptrace.h"
#include "target/target.h"

void last_threads_note_signal(struct last_threads *threads, int tid, int signal)
{
    if (signal_dumps_core(signal))
        threads->signal = (struct taken_signal){tid, clock_seconds(), thread_signal_info(tid)};
}

static struct thread *find(const thread_vec *threads, int tid)
{
    vec_each (thread, threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

void last_threads_note_exit(struct last_threads *threads, int tid, unsigned machine)
{
    struct thread thread = {.tid = tid};
    thread_read_all_registers(&thread, machine);
    if (thread.has_registers && !find(&threads->list, tid))
        vec_push(&threads->list, thread);
}

void last_threads_merge(struct last_threads *to, const struct last_threads *from)
{
    vec_append(&to->list, from->list.at, from->list.len);
    if (from->signal.time > to->signal.time)
        to->signal = from->signal;
}

void last_threads_apply(const struct last_threads *threads, int signal, struct target *target)
{
    vec_each (seen, &threads->list) {
        struct thread *thread = find(&target->threads, seen->tid), merged = *seen;
        if (thread) {
            memcpy(merged.name, thread->name, sizeof merged.name);
            *thread = merged;
        } else {
            vec_push(&target->threads, merged);
        }
    }
    target->signal = signal;
    struct thread *taker = find(&target->threads, threads->signal.tid);
    /* A thread that is in a system call has lived on after a fault, which a handler has mended. */
    if (!taker || !taker->has_registers || threads->signal.info.number != signal ||
        (signal_is_fault(threads->signal.info) && target->machine == EM_X86_64 &&
         thread_is_in_system_call(taker, target->machine)))
        return;
    struct thread first = *taker;
    *taker = target->threads.at[0];
    target->threads.at[0] = first;
    target->signal_info = threads->signal.info;
}
