#include "service/watch/scout.h"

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

#define POLL_SECONDS 0.05
#define POLL_SECONDS_OF_EACH 0.002
#define FIRST_RETRY 0.004
#define SLOWEST_RETRY 1.0
/* A program needs a moment to load its allocator, and that to start its profiler. */
#define START_UP_GRACE 0.5
/* A relative is left alone at first, and has no snapshot unless it lives this long or climbs. */
#define INFANCY 0.05
#define SHORT_LIFE 5.0
/* The threads are listed this often, and the children weighed. */
#define ROLL_CALL_SECONDS 0.2
#define MIN_STEP_SIZE (32ULL << 20)

/* Each kind of chore takes at most one part in this many of the time. */
enum { ROLL_CALL_COST = 100, SEARCH_COST = 20 };

struct subject {
    struct series *series;
    unsigned tenant;
    struct session session;
    struct archive archive;
    struct holders_plan holders;
    uint64_t image, lowest_resident;
    double image_seen, retry, next_search, next_snapshot, next_roll_call;
    bool is_settled, has_spoken;
};

struct scout {
    struct register_of_series *shared;
    struct shelf shelf;
    struct binary_cache *binaries;
    VEC(struct subject *) subjects; /* beside the series; null for none */
    size_t count;
    struct holders_job job;
    struct family family;
    double next_weighing;
    bool has_spoken_of_census;
};

bool is_copy_of_us(const struct process *process)
{
    return process->image == load_u64((const void *)getauxval(AT_RANDOM));
}

static bool has_something_to_read(const struct session *session)
{
    return session_is_profiling(session) || session_has_census(session);
}

static bool is_alive(const struct subject *subject)
{
    const struct process *process = &subject->session.process;
    return subject->series->tenant == subject->tenant && process_has_same_image(process) &&
           !process_is_dying(process);
}

static void sweep(struct scout *self)
{
    vec_each (subject, &self->subjects)
        if (*subject)
            binary_cache_mark(&(*subject)->session.modules);
    binary_cache_sweep(self->binaries);
    binary_cache_rest(self->binaries);
}

static void speak_of_profiler(struct scout *self, struct subject *subject)
{
    const struct watch_settings *settings = self->shelf.settings;
    const struct events *events = self->shelf.events;
    struct session *session = &subject->session;
    struct error why;
    subject->has_spoken = true;
    session_explain_no_profile(session, &why);
    bool is_one_of_many = settings_follow_many(settings);
    if (session_has_census(session) && !(is_one_of_many && self->has_spoken_of_census))
        events_say(events,
                   "warning: the snapshots of %s will be a census without stacks, because %s",
                   session->target->name, why.message);
    self->has_spoken_of_census |= session_has_census(session);
    if (session_has_census(session) ||
        (why.kind == ERROR_NO_ALLOCATOR && (is_one_of_many || settings->writes_holders)))
        return;
    if (settings->command && why.kind == ERROR_NO_ALLOCATOR)
        events_say(events, "warning: %s has no %s and so no profiler; %s", session->target->name,
                   allocator_with_profiler()->name,
                   settings->preload ? "check that the library of --preload is installed, and that "
                                       "the program is not static"
                                     : "add --preload, or if it is a script, --children");
    else
        events_say(events, "%s%s", settings->command || session->heaps.len ? "warning: " : "",
                   why.message);
    subject->series->is_hopeless =
        !settings->command && !session->heaps.len && !subject->series->newest;
}

/* What looks like a profiler that is off may be one that is just starting. */
static void search(struct scout *self, struct subject *subject)
{
    struct session *session = &subject->session;
    double start = clock_seconds();
    if (!subject->is_settled)
        session_doubt_heaps(session);
    bool is_there =
        session_refresh(session, &(struct error){0}) && !is_copy_of_us(&session->process);
    if (is_there && session->process.image != subject->image) {
        subject->image_seen = start - (subject->image || self->shelf.settings->command
                                           ? 0
                                           : process_age(&session->process) / 10);
        subject->image = session->process.image;
        subject->retry = FIRST_RETRY;
        subject->has_spoken = false;
    }
    double end_of_grace = subject->image_seen + START_UP_GRACE, now = clock_seconds();
    subject->is_settled = is_there && (session_is_profiling(session) || start >= end_of_grace);
    if (is_there && is_alive(subject))
        board_post(&subject->series->board, session,
                   subject->is_settled && session_is_proved(session));
    if (subject->is_settled && !subject->has_spoken && !session_is_profiling(session) &&
        is_alive(subject))
        speak_of_profiler(self, subject);
    bool is_ready =
        subject->is_settled && has_something_to_read(session) && session_is_proved(session);
    subject->retry = MIN(subject->retry * 1.5, SLOWEST_RETRY);
    subject->next_search =
        is_ready ? NEVER
                 : now + MAX(subject->retry, (now - start) * SEARCH_COST *
                                                 (double)(subject->is_settled ? self->count : 0));
    if (is_there && !subject->is_settled)
        subject->next_search = MIN(subject->next_search, end_of_grace);
}

static bool take_snapshot(struct scout *self, struct subject *subject)
{
    struct session *session = &subject->session;
    struct series *series = subject->series;
    CLEANUP(capture_free) struct capture capture = {0};
    struct error error;
    /* A dying process can leave a short copy, which must not displace a good snapshot. */
    if (!session_refresh(session, &error) || session->process.image != subject->image ||
        !has_something_to_read(session) || !capture_take_best(session, &capture, &error) ||
        !is_alive(subject))
        return false;
    series->pages = session->cache.pages.len;
    board_post(&series->board, session, session_is_proved(session));
    CLEANUP(profile_free) struct profile profile;
    assemble_profile(session, &capture, &profile);
    if (archive_add(&subject->archive, &self->shelf, &profile) &&
        series->tenant == subject->tenant) {
        series->oldest = vec_at(&subject->archive.kept, 0).sequence;
        series->newest_time = clock_nanos(CLOCK_MONOTONIC);
        series->newest = subject->archive.sequence;
    }
    return true;
}

static void call_the_roll(const struct scout *self, struct subject *subject)
{
    struct session *session = &subject->session;
    double start = clock_seconds();
    process_list_threads(&session->process);
    roster_clear(&session->roster);
    roster_add_heaps(&session->roster, &session->heaps);
    /* A list that was made while they died must not replace the last whole one. */
    if (is_alive(subject))
        board_post(&subject->series->board, session,
                   subject->is_settled && session_is_proved(session));
    subject->next_roll_call =
        start +
        MAX(ROLL_CALL_SECONDS, (clock_seconds() - start) * ROLL_CALL_COST * (double)self->count);
}

static bool has_climbed(const struct scout *self, struct subject *subject)
{
    uint64_t resident = process_resident(&subject->session.process),
             step = self->shelf.settings->step;
    subject->lowest_resident = MIN(subject->lowest_resident, resident);
    return resident - subject->lowest_resident >=
           (step ? step : MAX(MIN_STEP_SIZE, subject->lowest_resident / 5));
}

/* Returns whether it has used binaries. */
static bool attend(struct scout *self, struct subject *subject)
{
    const struct watch_settings *settings = self->shelf.settings;
    struct session *session = &subject->session;
    double now = clock_seconds(),
           age = subject->series->is_relative ? process_age(&session->process) : SHORT_LIFE;
    if (age < INFANCY)
        return false;
    /* An exec, or the end of the thread that was being read. */
    if (subject->is_settled && !process_has_same_image(&session->process)) {
        subject->is_settled = false;
        subject->next_search = now;
    }
    bool is_searching = now >= subject->next_search;
    if (is_searching)
        search(self, subject);
    if (settings->writes_holders && subject->is_settled)
        holders_job_consider(&self->job, &subject->holders, session, &self->shelf,
                             !session->heaps.len && age >= SHORT_LIFE);
    bool is_due =
        subject->is_settled && has_something_to_read(session) &&
        (has_climbed(self, subject) || (now >= subject->next_snapshot && age >= SHORT_LIFE));
    if (is_due) {
        subject->lowest_resident = process_resident(&session->process);
        bool is_taken = take_snapshot(self, subject);
        subject->next_snapshot = !is_taken                ? clock_seconds() + SLOWEST_RETRY / 4
                                 : settings->interval > 0 ? now + settings->interval
                                                          : NEVER;
    }
    if (clock_seconds() >= subject->next_roll_call && session->heaps.len)
        call_the_roll(self, subject);
    if (is_due && settings_follow_many(settings))
        session_rest(session);
    return is_due || is_searching;
}

static void weigh_children(struct scout *self, int pid)
{
    double start = clock_seconds();
    AUTO_VEC u32_vec children = {0};
    uint64_t theirs = 0, own = resident_of_pid((uint32_t)pid);
    family_list(&self->family, &(u32_vec){&(uint32_t){(uint32_t)pid}, 1, 1}, &children);
    vec_each (child, &children)
        theirs += resident_of_pid(*child);
    self->next_weighing =
        start + MAX(2 * ROLL_CALL_SECONDS, (clock_seconds() - start) * 5 * ROLL_CALL_COST);
    if (theirs < MAX(own + own / 4, MIN_STEP_SIZE))
        return;
    self->next_weighing = NEVER;
    events_say(self->shelf.events,
               "warning: the children of process %d hold most of the memory (%s, against its own "
               "%s), and are not watched; add --children",
               pid, human_bytes((double)theirs).text, human_bytes((double)own).text);
}

/* Returns whether a subject was let go. */
static bool follow_series(struct scout *self, struct series *series, struct subject **place)
{
    int pid = series->pid;
    unsigned tenant = series->tenant;
    bool is_gone = *place && (!pid || (*place)->tenant != tenant);
    if (is_gone) {
        session_close(&(*place)->session);
        vec_free(&(*place)->archive.kept);
        free(*place);
        *place = NULL;
        self->count--;
    }
    if (*place || !pid)
        return is_gone;
    struct subject *subject = *place = alloc_zeroed(1, sizeof *subject);
    *subject = (struct subject){.series = series,
                                .tenant = tenant,
                                .archive.pid = pid,
                                .lowest_resident = UINT64_MAX,
                                .retry = FIRST_RETRY};
    session_init(&subject->session, self->binaries,
                 &(struct capture_options){.hold = HOLD_NEVER,
                                           .assumed_period = self->shelf.settings->assumed_period});
    process_open(&subject->session.process, pid, &(struct error){0});
    session_attach(&subject->session);
    self->count++;
    return is_gone;
}

static _Noreturn void work(struct scout *self)
{
    for (;;) {
        bool needs_sweep = false;
        double wake =
            clock_seconds() + MAX(POLL_SECONDS, (double)self->count * POLL_SECONDS_OF_EACH);
        while (self->subjects.len < self->shared->used)
            vec_push(&self->subjects, NULL);
        for (size_t i = 0; i < self->subjects.len; i++) {
            needs_sweep |= follow_series(self, &self->shared->all[i], &self->subjects.at[i]);
            struct subject *subject = self->subjects.at[i];
            if (!subject)
                continue;
            needs_sweep |= attend(self, subject);
            if (!subject->series->is_relative)
                wake = MIN(wake, subject->is_settled && has_something_to_read(&subject->session)
                                     ? MIN(subject->next_search, subject->next_snapshot)
                                     : subject->next_search);
            if (!settings_follow_many(self->shelf.settings) &&
                clock_seconds() >= self->next_weighing)
                weigh_children(self, subject->archive.pid);
        }
        if (needs_sweep)
            sweep(self);
        sleep_seconds(MAX(self->count ? wake - clock_seconds() : FIRST_RETRY * 4, 1e-3));
    }
}

int scout_start(struct register_of_series *shared, struct shelf shelf,
                struct binary_cache *binaries)
{
    int tracer = getpid(), pid = fork();
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    if (getppid() != tracer)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, "heapinspect-snap");
    shelf.bytes = shelf.settings->max_bytes;
    work(&(struct scout){
        .shared = shared, .shelf = shelf, .binaries = binaries, .job.pid = &shared->job});
}

void scout_stop(int *pid)
{
    if (*pid > 0) {
        kill(*pid, SIGKILL);
        waitpid(*pid, NULL, 0);
    }
    *pid = 0;
}
