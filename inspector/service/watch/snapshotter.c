#include "service/watch/snapshotter.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/assemble.h"
#include "service/watch/holders_job.h"
#include "snapshot/snapshot.h"
#include "target/family.h"

/* The loop sleeps this long, or longer in proportion if it has many processes. */
#define POLL_SECONDS 0.05
#define POLL_SECONDS_PER_PROCESS 0.002
/* The delay between searches for a heap grows from MIN_RETRY to MAX_RETRY seconds. */
#define MIN_RETRY 0.004
#define MAX_RETRY 1.0
/* A program needs a moment to load its allocator, and the allocator to start its profiler. For this
 * many seconds, a missing profiler is not reported. */
#define START_UP_GRACE 0.5
/* Many children live only briefly. So a discovered process is ignored until it is MIN_SEARCH_AGE
 * seconds old, and before MIN_SNAPSHOT_AGE it gets a snapshot only if it grows by a step. */
#define MIN_SEARCH_AGE 0.05
#define MIN_SNAPSHOT_AGE 5.0
/* The shortest time between two listings of a process's threads. */
#define THREAD_REFRESH_SECONDS 0.2
/* Without --step, growth by a fifth triggers a snapshot, but only if it is at least this much. */
#define MIN_STEP_SIZE (32ULL << 20)

/* Each of these tasks takes at most one part in this many of the time. */
enum { THREAD_REFRESH_COST = 100, SEARCH_COST = 20 };

/* The snapshotter's private state for one slot. Times are from clock_seconds(). */
struct watched_process {
    struct process_slot *slot;
    unsigned generation; /* the slot's generation when it was given to this process */
    struct session session;
    struct retention retention;
    struct holders_plan holders;
    struct pressure pressure;
    uint64_t image;           /* the program image that the last search saw */
    uint64_t lowest_resident; /* since the last snapshot */
    double image_seen, retry, next_search, next_snapshot, next_thread_refresh;
    bool is_settled;   /* the profiler runs, or the start-up grace is over */
    bool has_reported; /* the lack of a profiler has been reported for this image */
};

struct snapshotter {
    struct slot_table *shared;
    struct output_dir output_dir;
    struct binary_cache *binaries;
    VEC(struct watched_process *) processes; /* indexed like the slots; null for a free slot */
    size_t count;
    struct holders_job job;
    struct family family;
    double next_children_check;
    bool has_reported_census;
};

/* A process's image is identified by its AT_RANDOM bytes, which fork keeps and exec renews. */
bool is_copy_of_us(const struct process *process)
{
    return process->image == load_u64((const void *)getauxval(AT_RANDOM));
}

static bool has_something_to_read(const struct session *session)
{
    return session_is_profiling(session) || session_has_census(session);
}

static bool is_alive(const struct watched_process *watched)
{
    const struct process *process = &watched->session.process;
    return watched->slot->generation == watched->generation && process_has_same_image(process) &&
           !process_is_dying(process);
}

/* Closes the binaries that no watched process uses any longer. */
static void sweep(struct snapshotter *self)
{
    vec_each (watched, &self->processes)
        if (*watched)
            binary_cache_mark(&(*watched)->session.modules);
    binary_cache_sweep(self->binaries);
    binary_cache_rest(self->binaries);
}

/* Tells the user that the process has no running profiler, and what follows from that. */
static void report_missing_profiler(struct snapshotter *self, struct watched_process *watched)
{
    const struct watch_settings *settings = self->output_dir.settings;
    const struct events *events = self->output_dir.events;
    struct session *session = &watched->session;
    struct error why;
    watched->has_reported = true;
    session_explain_no_profile(session, &why);
    bool is_one_of_many =
        watched->slot->is_discovered || settings->expects_children || self->count > 1;
    if (session_has_census(session) && !(is_one_of_many && self->has_reported_census))
        events_say(events,
                   "warning: the snapshots of %s will be a census without stacks, because %s",
                   session->target->name, why.message);
    self->has_reported_census |= session_has_census(session);
    if (session_has_census(session) || (why.kind == ERROR_NO_ALLOCATOR && is_one_of_many))
        return;
    if (settings->command && why.kind == ERROR_NO_ALLOCATOR)
        events_say(events, "warning: %s has no %s and so no profiler; %s", session->target->name,
                   allocator_with_profiler()->name,
                   settings->preload ? "check that the library of --preload is installed, and that "
                                       "the program is not static"
                                     : "add --preload");
    else
        events_say(events, "%s%s", settings->command || session->heaps.len ? "warning: " : "",
                   why.message);
    watched->slot->is_unreadable =
        !settings->command && !session->heaps.len && !watched->slot->newest;
}

/* Searches for the process's heaps, publishes them, and schedules the next search. Searches repeat,
 * because a profiler that seems to be off may be just starting. */
static void search(struct snapshotter *self, struct watched_process *watched)
{
    struct session *session = &watched->session;
    double start = clock_seconds();
    if (!watched->is_settled)
        session_doubt_heaps(session);
    bool is_there =
        session_refresh(session, &(struct error){0}) && !is_copy_of_us(&session->process);
    if (is_there && session->process.image != watched->image) {
        watched->image_seen = start - (watched->image || self->output_dir.settings->command
                                           ? 0
                                           : process_age(&session->process) / 10);
        watched->image = session->process.image;
        watched->retry = MIN_RETRY;
        watched->has_reported = false;
    }
    double end_of_grace = watched->image_seen + START_UP_GRACE, now = clock_seconds();
    watched->is_settled = is_there && (session_is_profiling(session) || start >= end_of_grace);
    if (is_there && is_alive(watched))
        shared_state_publish(&watched->slot->state, session,
                             watched->is_settled && session_is_proved(session));
    if (watched->is_settled && !watched->has_reported && !session_is_profiling(session) &&
        is_alive(watched))
        report_missing_profiler(self, watched);
    bool is_ready =
        watched->is_settled && has_something_to_read(session) && session_is_proved(session);
    watched->retry = MIN(watched->retry * 1.5, MAX_RETRY);
    watched->next_search =
        is_ready ? NEVER
                 : now + MAX(watched->retry, (now - start) * SEARCH_COST *
                                                 (double)(watched->is_settled ? self->count : 0));
    if (is_there && !watched->is_settled)
        watched->next_search = MIN(watched->next_search, end_of_grace);
}

/* Returns false if the process could not be read. A snapshot that could not be stored counts as
 * taken. */
static bool take_snapshot(struct snapshotter *self, struct watched_process *watched)
{
    struct session *session = &watched->session;
    struct process_slot *slot = watched->slot;
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    struct error error;
    /* A dying process can leave a short copy, which must not displace a good snapshot. */
    if (!session_refresh(session, &error) || session->process.image != watched->image ||
        !has_something_to_read(session) ||
        !snapshot_take_best(session, FRUGAL_REQUEST, &snapshot, &error) || !is_alive(watched))
        return false;
    slot->pages = session->cache.pages.len;
    shared_state_publish(&slot->state, session, session_is_proved(session));
    CLEANUP(profile_free) struct profile profile;
    assemble_profile(session, &snapshot, &profile);
    if (retention_add(&watched->retention, &self->output_dir, &profile) &&
        slot->generation == watched->generation) {
        slot->oldest = vec_at(&watched->retention.kept, 0).sequence;
        slot->newest_time = clock_nanos(CLOCK_MONOTONIC);
        slot->newest = watched->retention.sequence;
    }
    return true;
}

static void refresh_threads(const struct snapshotter *self, struct watched_process *watched)
{
    struct session *session = &watched->session;
    double start = clock_seconds();
    process_list_threads(&session->process);
    thread_table_clear(&session->thread_table);
    thread_table_add_heaps(&session->thread_table, &session->heaps);
    /* A list that was made while the threads died must not replace the last whole list. */
    if (is_alive(watched))
        shared_state_publish(&watched->slot->state, session,
                             watched->is_settled && session_is_proved(session));
    watched->next_thread_refresh =
        start + MAX(THREAD_REFRESH_SECONDS,
                    (clock_seconds() - start) * THREAD_REFRESH_COST * (double)self->count);
}

static bool has_grown_by_step(const struct snapshotter *self, struct watched_process *watched)
{
    uint64_t resident = process_resident(&watched->session.process),
             step = self->output_dir.settings->step;
    watched->lowest_resident = MIN(watched->lowest_resident, resident);
    return resident - watched->lowest_resident >=
           (step ? step : MAX(MIN_STEP_SIZE, watched->lowest_resident / 5));
}

static void act_on_pressure(struct snapshotter *self, struct watched_process *watched)
{
    /* A dying process has no size, and the tracer must not drop its copy for that. */
    if (!watched->pressure.resident)
        return;
    watched->slot->near_limit = watched->pressure.is_near ? watched->pressure.limit : 0;
    if (self->output_dir.settings->writes_holders)
        holders_job_consider(&self->job, &watched->holders, &watched->session, &self->output_dir,
                             &watched->pressure,
                             !session_profiler_heap(&watched->session) &&
                                 process_age(&watched->session.process) >= MIN_SNAPSHOT_AGE);
}

/* Does whatever is due for one process: a search, a holders job, a snapshot, a listing of threads.
 * Returns whether it may have opened binaries. */
static bool service_process(struct snapshotter *self, struct watched_process *watched)
{
    const struct watch_settings *settings = self->output_dir.settings;
    struct session *session = &watched->session;
    double now = clock_seconds(),
           age = watched->slot->is_discovered ? process_age(&session->process) : MIN_SNAPSHOT_AGE;
    if (age < MIN_SEARCH_AGE)
        return false;
    /* Search again after an exec, or after the end of the thread through which memory was read. */
    if (watched->is_settled && !process_has_same_image(&session->process)) {
        watched->is_settled = false;
        watched->next_search = now;
    }
    bool is_searching = now >= watched->next_search;
    if (is_searching)
        search(self, watched);
    if (settings_want_copy(settings) && watched->is_settled && has_something_to_read(session) &&
        pressure_update(&watched->pressure, &session->process))
        act_on_pressure(self, watched);
    bool is_due = watched->is_settled && has_something_to_read(session) &&
                  (has_grown_by_step(self, watched) ||
                   (now >= watched->next_snapshot && age >= MIN_SNAPSHOT_AGE));
    if (is_due) {
        watched->lowest_resident = process_resident(&session->process);
        bool is_taken = take_snapshot(self, watched);
        watched->next_snapshot = !is_taken                ? clock_seconds() + MAX_RETRY / 4
                                 : settings->interval > 0 ? now + settings->interval
                                                          : NEVER;
    }
    if (clock_seconds() >= watched->next_thread_refresh && has_something_to_read(session))
        refresh_threads(self, watched);
    if (is_due && settings_follow_many(settings))
        session_rest(session);
    return is_due || is_searching;
}

/* Warns once if the unwatched children of `pid` hold clearly more memory than `pid` does. */
static void check_children_memory(struct snapshotter *self, int pid)
{
    double start = clock_seconds();
    AUTO_VEC u32_vec children = {0};
    uint64_t theirs = 0, own = resident_of_pid((uint32_t)pid);
    family_list(&self->family, &(u32_vec){&(uint32_t){(uint32_t)pid}, 1, 1}, &children);
    vec_each (child, &children)
        theirs += resident_of_pid(*child);
    self->next_children_check = start + MAX(2 * THREAD_REFRESH_SECONDS,
                                            (clock_seconds() - start) * 5 * THREAD_REFRESH_COST);
    if (theirs < MAX(own + own / 4, MIN_STEP_SIZE))
        return;
    self->next_children_check = NEVER;
    events_say(self->output_dir.events,
               "warning: the children of process %d hold most of the memory (%s, against its own "
               "%s), and are not watched; leave out --no-children",
               pid, human_bytes((double)theirs).text, human_bytes((double)own).text);
}

/* Makes `*entry` match the slot: drops a process that has left it, and opens one that has entered.
 * Returns whether a process was dropped. */
static bool sync_with_slot(struct snapshotter *self, struct process_slot *slot,
                           struct watched_process **entry)
{
    int pid = slot->pid;
    unsigned generation = slot->generation;
    bool is_gone = *entry && (!pid || (*entry)->generation != generation);
    if (is_gone) {
        session_close(&(*entry)->session);
        vec_free(&(*entry)->retention.kept);
        alloc_free(*entry);
        *entry = NULL;
        self->count--;
    }
    if (*entry || !pid)
        return is_gone;
    struct watched_process *watched = *entry = alloc_zeroed(1, sizeof *watched);
    *watched = (struct watched_process){.slot = slot,
                                        .generation = generation,
                                        .retention.pid = pid,
                                        .lowest_resident = UINT64_MAX,
                                        .retry = MIN_RETRY};
    session_init(&watched->session, self->binaries, self->output_dir.settings->assumed_period);
    process_open(&watched->session.process, pid, &(struct error){0});
    session_attach(&watched->session);
    self->count++;
    return is_gone;
}

static _Noreturn void run(struct snapshotter *self)
{
    for (;;) {
        bool needs_sweep = false;
        double wake =
            clock_seconds() + MAX(POLL_SECONDS, (double)self->count * POLL_SECONDS_PER_PROCESS);
        while (self->processes.len < self->shared->used)
            vec_push(&self->processes, NULL);
        for (size_t i = 0; i < self->processes.len; i++) {
            needs_sweep |= sync_with_slot(self, &self->shared->all[i], &self->processes.at[i]);
            struct watched_process *watched = self->processes.at[i];
            if (!watched)
                continue;
            needs_sweep |= service_process(self, watched);
            if (!watched->slot->is_discovered)
                wake = MIN(wake, watched->is_settled && has_something_to_read(&watched->session)
                                     ? MIN(watched->next_search, watched->next_snapshot)
                                     : watched->next_search);
            if (!settings_follow_many(self->output_dir.settings) &&
                clock_seconds() >= self->next_children_check)
                check_children_memory(self, watched->retention.pid);
        }
        if (needs_sweep)
            sweep(self);
        sleep_seconds(MAX(self->count ? wake - clock_seconds() : MIN_RETRY * 4, 1e-3));
    }
}

int snapshotter_start(struct slot_table *shared, struct output_dir output_dir,
                      struct binary_cache *binaries)
{
    int tracer = getpid(), pid = fork();
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    if (getppid() != tracer)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, "heapinspect-snap");
    output_dir.bytes = output_dir.settings->max_bytes;
    run(&(struct snapshotter){
        .shared = shared, .output_dir = output_dir, .binaries = binaries, .job.pid = &shared->job});
}

void snapshotter_stop(int *pid)
{
    if (*pid > 0) {
        kill(*pid, SIGKILL);
        waitpid(*pid, NULL, 0);
    }
    *pid = 0;
}
