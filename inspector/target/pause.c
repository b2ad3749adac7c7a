#include "target/pause.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/map.h"
#include "base/parallel.h"
#include "base/text.h"
#include "target/ptrace.h"

#define TRACER_NAME "heapinspect-p"
#define POLL_SECONDS 20e-6
#define ZOMBIE_CHECK_SECONDS 1e-3
#define OTHER_TRACER_SECONDS 2.0 /* how long to wait for another heapinspect's pause */

/* The clock is read after every CLOCK_STEP interrupts. Up to FEW_THREADS, no time is set aside for
 * letting the threads go. */
enum { CLOCK_STEP = 64, FEW_THREADS = 64 };

struct held_thread {
    int tid;
    struct thread_report report;
};

struct tracer {
    const struct process *process;
    struct pause *pause;
    VEC(struct held_thread) threads;
    struct map index_of_tid;
    double deadline;
    int refused; /* a thread that may not be traced */
    bool has_begun;
};

static bool seize_if_new(void *context, int tid)
{
    struct tracer *tracer = context;
    uint32_t index = map_get(&tracer->index_of_tid, (uint64_t)tid);
    if (index != NONE && tracer->threads.at[index].report.event != THREAD_GONE)
        return true;
    int failure = thread_seize(tid, 0, MAX(tracer->deadline - clock_seconds(), 1e-3));
    if (!failure) {
        *map_at(&tracer->index_of_tid, (uint64_t)tid) = (uint32_t)tracer->threads.len;
        vec_push(&tracer->threads, {.tid = tid});
    } else if (failure != ESRCH && failure != ETIMEDOUT &&
               !state_is_dead(process_thread_state(tracer->process, tid))) {
        tracer->refused = tid;
    }
    return !tracer->refused && failure != ETIMEDOUT;
}

/* Waits until the thread has stopped or ended. Returns false if the deadline passes. */
static bool await_stop(struct tracer *tracer, struct held_thread *thread)
{
    for (double start = clock_seconds();
         (thread->report = thread_poll(thread->tid)).event == THREAD_RUNNING;) {
        double now = clock_seconds();
        /* A main thread that has exited reports nothing until all the others have. */
        if (now - start > ZOMBIE_CHECK_SECONDS &&
            state_is_dead(process_thread_state(tracer->process, thread->tid))) {
            thread->report.event = THREAD_GONE;
            break;
        }
        if (now >= tracer->deadline) {
            tracer->pause->slow_thread = thread->tid;
            return false;
        }
        sleep_seconds(POLL_SECONDS);
    }
    return true;
}

/* Compares the stopped threads with the kernel's own count, since a listing can miss a thread that
 * starts meanwhile. Against a process that makes threads nonstop, this was the only rule that left
 * none running in 600 trials. */
static bool all_are_stopped(const struct tracer *tracer)
{
    char status[STATUS_BYTES];
    if (read_small_file(tracer->process->folder, "status", status, sizeof status) <= 0)
        return true;
    uint64_t stopped = strstr(status, "\nState:\tZ") != NULL;
    vec_each (thread, &tracer->threads)
        stopped += thread->report.event != THREAD_GONE;
    return keyed_number(status, "Threads:", 10, 0) <= stopped;
}

static bool stop_all(struct tracer *tracer)
{
    for (size_t done = 0; !tracer->refused;) {
        for (size_t i = done; i < tracer->threads.len; i++) {
            if (i % CLOCK_STEP == CLOCK_STEP - 1 && clock_seconds() >= tracer->deadline)
                return false;
            thread_interrupt(tracer->threads.at[i].tid);
        }
        for (; done < tracer->threads.len; done++)
            if (!await_stop(tracer, &tracer->threads.at[done]))
                return false;
        if (all_are_stopped(tracer))
            return true;
        if (clock_seconds() >= tracer->deadline)
            return false;
        process_each_thread(tracer->process, seize_if_new, tracer);
        if (done == tracer->threads.len)
            sleep_seconds(POLL_SECONDS);
    }
    return false;
}

/* The body of the tracing thread. A thread that has not stopped cannot be detached, and would stop
 * later with nobody to let it go. But the kernel releases all tracees when their tracer ends, so
 * the tracer is a short-lived thread. */
static void *trace(void *context)
{
    struct tracer *tracer = context;
    struct pause *pause = tracer->pause;
    prctl(PR_SET_TIMERSLACK, 1000L);
    prctl(PR_SET_NAME, TRACER_NAME);
    /* A seize alone stops nothing, so the first round is not part of the pause. */
    tracer->deadline = clock_seconds() + pause->limit;
    process_each_thread(tracer->process, seize_if_new, tracer);
    /* Letting the threads go takes about as long as stopping them, and is part of the pause. */
    size_t count = tracer->threads.len;
    double start = clock_seconds(),
           release = count > FEW_THREADS ? (double)count * SECONDS_FOR_A_THREAD / 2 : 0;
    if (tracer->refused || 2 * release > pause->limit)
        return NULL;
    tracer->has_begun = true;
    tracer->deadline = start + pause->limit - release;
    if (stop_all(tracer)) {
        if (count > FEW_THREADS)
            tracer->deadline =
                fmin(tracer->deadline, start + pause->limit - (clock_seconds() - start));
        for (size_t i = 0; pause->threads && i < pause->threads->len; i++)
            thread_read_registers(&pause->threads->at[i], tracer->process->target.machine);
        pause->work(pause->context, tracer->deadline);
    } else {
        pause->timed_out = !tracer->refused;
    }

    /* A thread that is let go may take our processor. So the clock is read before each detach, and
     * not after the last. */
    double end = clock_seconds();
    vec_each (thread, &tracer->threads) {
        if (thread->report.event == THREAD_GONE)
            continue;
        if (thread->report.event == THREAD_RUNNING)
            thread->report = thread_poll(thread->tid);
        end = clock_seconds();
        if (thread->report.event != THREAD_RUNNING)
            thread_detach(thread->tid, thread->report);
    }
    pause->seconds = end - start;
    return NULL;
}

static int run_tracer(struct tracer *tracer)
{
    /* Ctrl-Z must not stop us while the target waits for us. */
    sigset_t stops, before;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stops, &before);
    pthread_t thread;
    int failure = thread_start(&thread, trace, tracer);
    if (!failure)
        pthread_join(thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

/* Returns whether tracing may have been refused only because another heapinspect was pausing the
 * process. That tracer may be gone already when we ask who it is. */
static bool may_be_other_heapinspect(const struct process *process, int tid)
{
    char status[STATUS_BYTES], name[32] = "";
    process_thread_file(process, tid, "status", status, sizeof status);
    int tracer = (int)keyed_number(status, "TracerPid:", 10, 0);
    AUTO_FREE char *path = text_format("/proc/%d/comm", tracer);
    read_small_file(AT_FDCWD, path, name, sizeof name);
    return memory_pointer(&process->target.memory, process->target.program_headers) &&
           (!*name || starts_with(name, TRACER_NAME));
}

bool pause_process(const struct process *process, struct pause *pause, struct error *error)
{
    struct tracer tracer;
    size_t count;
    int failure;
    for (double deadline = clock_seconds() + OTHER_TRACER_SECONDS;; sleep_seconds(
             1e-3 * (double)(1 + hash_word((uint64_t)clock_nanos(CLOCK_MONOTONIC)) % 16))) {
        tracer = (struct tracer){.process = process, .pause = pause};
        failure = run_tracer(&tracer);
        count = tracer.threads.len;
        vec_free(&tracer.threads);
        map_free(&tracer.index_of_tid);
        if (!tracer.refused || tracer.has_begun || clock_seconds() > deadline ||
            !may_be_other_heapinspect(process, tracer.refused))
            break;
    }
    if (!failure && !tracer.refused && !tracer.has_begun)
        return fail_as(
            error, ERROR_TIMEOUT,
            "stopping %s threads and letting them go takes about %s, which is more than "
            "--max-pause leaves, so the process was not stopped; raise the limit, or use --no-stop",
            human_count((double)count).text,
            human_seconds((double)count * SECONDS_FOR_A_THREAD).text);
    if (failure)
        return fail(error, "cannot start a thread: %s; raise the limit on tasks, or use --no-stop",
                    strerror(failure));
    return !tracer.refused || process_explain_refusal(process, tracer.refused, error);
}
