#include "target/thread_keeper.h"

#include <semaphore.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/parallel.h"
#include "target/ptrace.h"

/* New threads are looked for this often, and for at most one part in SEARCH_COST of the time. */
#define SEARCH_SECONDS 0.1
enum { SEARCH_COST = 100 };
#define SEIZE_TIMEOUT 0.05
/* A killed thread reaches its exit at once, unless it is stuck in the kernel. */
#define MAX_EXIT_SECONDS 0.1

struct thread_keeper {
    const struct process *process;
    pthread_t thread;
    sem_t wake;
    atomic_bool must_end, awaits_exits;
    struct map tried; /* the threads that the last search saw */
    size_t traced;
    struct last_threads last;
};

struct search {
    struct thread_keeper *keeper;
    struct map seen;
};

static bool seize_if_new(void *context, int tid)
{
    struct search *search = context;
    struct thread_keeper *self = search->keeper;
    map_add(&search->seen, (uint64_t)tid);
    if (tid != self->process->target.pid && map_get(&self->tried, (uint64_t)tid) == NONE)
        self->traced += !thread_seize_until_exit(tid, SEIZE_TIMEOUT);
    return !self->must_end;
}

static void seize_new_threads(struct thread_keeper *self)
{
    struct search search = {.keeper = self};
    process_each_thread(self->process, seize_if_new, &search);
    map_free(&self->tried);
    self->tried = search.seen;
    /* There may be no memory to be had at the death. */
    vec_reserve(&self->last.list, self->traced);
}

static void handle(struct thread_keeper *self, int tid)
{
    struct thread_report report = thread_poll(tid);
    if (report.event == THREAD_SIGNAL)
        last_threads_note_signal(&self->last, tid, report.signal);
    if (report.event == THREAD_EXITING && (thread_exit_status(tid) & 0x7f))
        last_threads_note_exit(&self->last, tid, self->process->target.machine);
    bool leaves = report.event == THREAD_EXITING ||
                  (report.event == THREAD_SIGNAL && signal_is_usually_ignored(report.signal));
    if (leaves)
        thread_detach(tid, report);
    else if (report.event != THREAD_GONE)
        thread_resume(tid, report);
    self->traced -= self->traced && (leaves || report.event == THREAD_GONE);
}

static void handle_all(struct thread_keeper *self)
{
    /* The bound keeps a storm of signals from holding off the end. */
    for (int left = 1 << 16, tid; left && (tid = thread_next_event(NULL)); left--)
        handle(self, tid);
}

static void *run(void *context)
{
    struct thread_keeper *self = context;
    for (double next_search = 0; !self->must_end;) {
        double start = clock_seconds();
        if (start >= next_search && !self->last.list.len) {
            seize_new_threads(self);
            next_search = start + MAX(SEARCH_SECONDS, (clock_seconds() - start) * SEARCH_COST);
        }
        semaphore_wait_for(&self->wake, SEARCH_SECONDS);
        handle_all(self);
    }
    for (double deadline = clock_seconds() + MAX_EXIT_SECONDS;
         self->awaits_exits && self->traced && clock_seconds() < deadline; handle_all(self))
        sleep_seconds(1e-4);
    return NULL;
}

struct thread_keeper *thread_keeper_start(const struct process *process)
{
    struct thread_keeper *self = alloc_zeroed(1, sizeof *self);
    self->process = process;
    sem_init(&self->wake, 0, 0);
    if (!thread_start(&self->thread, run, self))
        return self;
    alloc_free(self);
    return NULL;
}

void thread_keeper_wake(struct thread_keeper *keeper)
{
    if (keeper)
        sem_post(&keeper->wake);
}

void thread_keeper_stop(struct thread_keeper **keeper, struct last_threads *last)
{
    struct thread_keeper *self = *keeper;
    if (!self)
        return;
    self->awaits_exits = last != NULL;
    self->must_end = true;
    thread_keeper_wake(self);
    pthread_join(self->thread, NULL);
    if (last)
        last_threads_merge(last, &self->last);
    vec_free(&self->last.list);
    map_free(&self->tried);
    sem_destroy(&self->wake);
    alloc_free(self);
    *keeper = NULL;
}
