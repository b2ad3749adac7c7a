#include "service/watch/series.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/assemble.h"
#include "capture/capture.h"
#include "service/store.h"

#define POLL_SECONDS 0.05
/* The threads are listed this often, or at a hundredth of the time if that is less. */
#define ROLL_CALL_SECONDS 0.2
#define ROLL_CALL_COST 100
#define SMALLEST_STEP (32ULL << 20)

struct kept {
    uint64_t sequence;
    int64_t total;
};

struct worker {
    const struct watch_settings *settings;
    const struct events *events;
    struct series *shared;
    struct session session;
    int target, folder;
    uint64_t sequence, lowest_resident;
    VEC(struct kept) kept;
    bool is_failing;
    double next_roll_call;
};

char *series_name(int target, uint64_t sequence)
{
    return text_format("heap.%d.%llu.pb.gz", target, (unsigned long long)sequence);
}

/* A restarted container often has the same PID, and its predecessor's files must stay. */
static uint64_t last_sequence_in(int folder, int target)
{
    AUTO_FREE char *prefix = text_format("heap.%d.", target);
    DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    uint64_t last = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        uint64_t sequence = starts_with(entry->d_name, prefix)
                                ? strtoull(entry->d_name + strlen(prefix), NULL, 10)
                                : 0;
        last = sequence < UINT32_MAX ? MAX(last, sequence) : last;
    }
    if (listing)
        closedir(listing);
    return last;
}

static void prune(struct worker *worker)
{
    size_t peak = 0, count = 0, all = worker->kept.len;
    for (size_t i = 0; i < all; i++)
        if (worker->kept.at[i].total >= worker->kept.at[peak].total)
            peak = i;
    for (size_t i = 0; i < all; i++) {
        AUTO_FREE char *name = series_name(worker->target, worker->kept.at[i].sequence);
        if (i == peak || all - i <= worker->settings->keep)
            worker->kept.at[count++] = worker->kept.at[i];
        else
            unlinkat(worker->folder, name, 0);
    }
    worker->kept.len = count;
    worker->shared->oldest = worker->kept.at[0].sequence;
}

static void store(struct worker *worker, const struct profile *profile)
{
    AUTO_FREE char *name = series_name(worker->target, worker->sequence + 1);
    bool was_failing = worker->is_failing;
    worker->is_failing = !store_profile(worker->folder, name, 0666, profile);
    if (worker->is_failing && !was_failing)
        events_say(
            worker->events,
            "warning: cannot write %s/%s: %s; the watch goes on, so free some space before the "
            "process dies",
            worker->settings->folder, name, strerror(errno));
    if (worker->is_failing)
        return;
    vec_push(&worker->kept, {++worker->sequence, profile_total(profile, INUSE_SPACE)});
    worker->shared->newest = worker->sequence;
    worker->shared->newest_time = clock_nanos(CLOCK_MONOTONIC);
    prune(worker);
}

/* False if there is nothing to take yet. */
static bool take_snapshot(struct worker *worker)
{
    struct session *session = &worker->session;
    CLEANUP(capture_free) struct capture capture = {0};
    struct error error;
    /* Until its exec a command is a copy of us, and we may have a profiler of our own. */
    uint64_t our_image = load_u64((const void *)getauxval(AT_RANDOM));
    if (!session_refresh(session, &error) || session->process.image == our_image ||
        !(session_is_profiling(session) || session_has_census(session)) ||
        !capture_take_best(session, &capture, &error))
        return false;
    /* A dying process can leave a short copy, which must not displace a good snapshot. */
    if (!process_has_same_image(&session->process) || process_is_dying(&session->process))
        return false;
    worker->shared->pages = session->cache.pages.len;
    thread_board_post(&worker->shared->threads, session);
    CLEANUP(profile_free) struct profile profile;
    assemble_profile(session, &capture, &profile);
    store(worker, &profile);
    binary_cache_rest(session->binaries);
    return true;
}

static void call_the_roll(struct worker *worker)
{
    struct session *session = &worker->session;
    double start = clock_seconds();
    if (start < worker->next_roll_call || !session->heaps.len)
        return;
    process_list_threads(&session->process);
    roster_clear(&session->roster);
    roster_add_heaps(&session->roster, &session->heaps);
    /* A list that was made while they died must not replace the last whole one. */
    if (process_has_same_image(&session->process) && !process_is_dying(&session->process))
        thread_board_post(&worker->shared->threads, session);
    worker->next_roll_call =
        start + MAX(ROLL_CALL_SECONDS, (clock_seconds() - start) * ROLL_CALL_COST);
}

static bool has_climbed(struct worker *worker)
{
    struct process *process = &worker->session.process;
    struct error ignored;
    uint64_t resident = process_resident(process);
    if (!resident && session_refresh(&worker->session, &ignored))
        resident = process_resident(process);
    worker->lowest_resident = MIN(worker->lowest_resident, resident);
    uint64_t step = worker->settings->step ? worker->settings->step
                                           : MAX(SMALLEST_STEP, worker->lowest_resident / 5);
    return resident - worker->lowest_resident >= step;
}

static _Noreturn void work(struct worker *worker, struct binary_cache *binaries)
{
    struct capture_options how = {.hold = HOLD_NEVER,
                                  .assumed_period = worker->settings->assumed_period};
    struct error error;
    double interval = worker->settings->interval;
    session_init(&worker->session, binaries, &how);
    if (!session_open_process(&worker->session, worker->target, &error) &&
        !worker->session.process.target.is_live)
        _exit(EXIT_FAILURE);
    if (!worker->session.target)
        session_adopt_process(&worker->session, &error);
    worker->sequence = last_sequence_in(worker->folder, worker->target);
    for (double due = 0, retry = POLL_SECONDS;;) {
        double now = clock_seconds();
        if (now >= due || has_climbed(worker)) {
            worker->lowest_resident = process_resident(&worker->session.process);
            bool taken = take_snapshot(worker);
            retry = taken ? POLL_SECONDS : MIN(retry * 1.5, 2);
            due = !taken ? now + retry : interval > 0 ? now + interval : 1e300;
        }
        call_the_roll(worker);
        sleep_seconds(MAX(MIN(due - clock_seconds(), POLL_SECONDS), 1e-3));
    }
}

struct series *series_start(const struct watch_settings *settings, struct binary_cache *binaries,
                            const struct events *events, int target, int folder)
{
    struct series *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int watcher = getpid(), pid = shared == MAP_FAILED ? -1 : fork();
    if (pid < 0)
        return NULL;
    if (pid) {
        shared->pid = pid;
        return shared;
    }
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    if (getppid() != watcher)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, "heapinspect-snap");
    work(&(struct worker){.settings = settings,
                          .events = events,
                          .shared = shared,
                          .target = target,
                          .folder = folder},
         binaries);
}

void series_stop(struct series *series)
{
    if (!series->pid)
        return;
    kill(series->pid, SIGKILL);
    waitpid(series->pid, NULL, 0);
    series->pid = 0;
}
