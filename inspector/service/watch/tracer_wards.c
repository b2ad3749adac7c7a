/* Wards from their adoption to their burial. */
#include <sys/wait.h>

#include "base/clock.h"
#include "service/watch/last_profile.h"
#include "service/watch/tracer.h"
#include "target/ptrace.h"

#define MAX_WAIT_LEN 0.1
#define DOOMED_PATIENCE 0.25

static void note_outcome(struct tracer *self, enum outcome outcome)
{
    self->outcome =
        self->outcome == OUTCOME_FAILED || outcome == OUTCOME_COMPLETE ? self->outcome : outcome;
}

static void note_end(struct tracer *self, int pid, int status)
{
    vec_each (writer, &self->writers) {
        if (*writer != (uint32_t)pid)
            continue;
        note_outcome(self, WIFEXITED(status) ? (enum outcome)WEXITSTATUS(status) : OUTCOME_FAILED);
        *writer = self->writers.at[--self->writers.len];
    }
    if (pid == self->watch.scout) {
        self->watch.scout = 0;
        events_say(self->watch.events, "warning: the process that takes the snapshots has died; "
                                       "the final profile is still watched for");
    }
}

static bool is_of_a_ward(const struct tracer *self, int tid)
{
    vec_each (ward, &self->wards)
        if (tid == (*ward)->pid || exit_trap_traces(&(*ward)->trap, tid))
            return true;
    return self->is_parent && tid == self->launch.pid;
}

/* As a container's first process, we inherit every orphan. A thread of a ward that is gone may have
 * been slow to stop. */
void tracer_reap_others(struct tracer *self)
{
    for (siginfo_t info = {0}; !waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) &&
                               info.si_pid && !is_of_a_ward(self, info.si_pid);
         info.si_pid = 0) {
        struct thread_report report = thread_poll(info.si_pid);
        if (report.event != THREAD_GONE) {
            thread_detach(info.si_pid, report);
            return;
        }
        note_end(self, info.si_pid, report.wait_status);
    }
}

static void drop_ward(struct tracer *self, size_t index)
{
    struct ward *ward = vec_at(&self->wards, index);
    self->wards.at[index] = self->wards.at[--self->wards.len];
    if (ward != self->named) {
        ward_close(&ward);
        return;
    }
    series_leave(ward->series);
    ward->series = NULL;
    self->named_ended = clock_seconds();
}

/* The processes of a group kill reach their traps in any order. */
static void await_the_doomed(struct tracer *self)
{
    bool has_kill = false;
    vec_each (ward, &self->wards)
        has_kill |= ward_poll(*ward) && WTERMSIG((*ward)->trap.wait_status) == SIGKILL;
    double deadline = clock_seconds() + DOOMED_PATIENCE;
    for (size_t i = 0; has_kill && i < self->wards.len; i++) {
        struct ward *ward = self->wards.at[i];
        if (ward->was_awaited || ward->trap.dying || !exit_trap_is_armed(&ward->trap) ||
            !process_is_dying(&ward->session.process))
            continue;
        ward->was_awaited = true;
        while (!ward_poll(ward) && clock_seconds() < deadline)
            sleep_seconds(1e-4);
    }
}

/* The largest goes first: it is the likeliest cause, and its memory is what the others wait for. */
static size_t find_largest_dead(struct tracer *self)
{
    size_t largest = SIZE_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < self->wards.len; i++) {
        struct ward *ward = self->wards.at[i];
        if (!ward_poll(ward))
            continue;
        uint64_t resident = self->wards.len > 1 && ward->trap.dying
                                ? resident_of_pid((uint32_t)ward->trap.dying)
                                : 0;
        if (largest == SIZE_MAX || resident > most) {
            largest = i;
            most = resident;
        }
    }
    return largest;
}

bool tracer_bury_one(struct tracer *self)
{
    size_t largest = find_largest_dead(self);
    if (largest != SIZE_MAX && self->wards.len > 1) {
        await_the_doomed(self);
        largest = find_largest_dead(self);
    }
    if (largest == SIZE_MAX)
        return false;
    struct ward *ward = self->wards.at[largest];
    int writer = 0;
    if (ward == self->named && self->launch.pid && launch_result(&self->launch) > 0)
        self->outcome = OUTCOME_FAILED;
    else
        note_outcome(self, last_profile_take(&self->watch, ward, &writer));
    if (writer)
        vec_push(&self->writers, (uint32_t)writer);
    drop_ward(self, largest);
    return true;
}

void tracer_let_go_of_binaries(struct tracer *self)
{
    vec_each (ward, &self->wards)
        binary_cache_mark(&(*ward)->session.modules);
    if (self->named)
        binary_cache_mark(&self->named->session.modules);
    binary_cache_sweep(self->watch.binaries);
}

static void refuse_relative(struct tracer *self, const struct error *error)
{
    if (!self->has_refused)
        events_say(self->watch.events, "warning: a process is left out: %s", error->message);
    self->has_refused = true;
}

void tracer_adopt_kin(struct tracer *self)
{
    AUTO_VEC u32_vec pids = {0};
    AUTO_VEC u32_vec found = {0};
    vec_each (ward, &self->wards)
        vec_push(&pids, (uint32_t)(*ward)->pid);
    kin_look(&self->kin, &self->watch, &pids, &found);
    vec_each (pid, &found) {
        struct error error;
        if (is_of_a_ward(self, (int)*pid))
            continue;
        struct ward *ward = ward_open(&self->watch, (int)*pid, true, &error);
        if (ward) {
            vec_push(&self->wards, ward);
            /* A refusal comes again at its upkeep, which says why. */
            exit_trap_keep(&ward->trap, &error);
        } else if (error.kind == ERROR_NO_ROOM ||
                   (!state_is_dead(state_of_pid(*pid)) && !kin_try_again(&self->kin, *pid) &&
                    resident_of_pid(*pid))) {
            refuse_relative(self, &error);
        }
    }
}

/* One at a time, so that no signal waits for them all, and in turn, so that none is starved. */
double tracer_keep_wards(struct tracer *self)
{
    double next = clock_seconds() + MAX_WAIT_LEN;
    for (size_t left = self->wards.len; left; left--) {
        size_t i = self->turn++ % self->wards.len;
        struct ward *ward = self->wards.at[i];
        struct error error;
        bool is_hopeless = ward->series->is_hopeless && !settings_follow_many(self->watch.settings);
        if (!is_hopeless && clock_seconds() < ward->next_upkeep) {
            next = MIN(next, ward->next_upkeep);
            continue;
        }
        if (!is_hopeless && ward_keep(&self->watch, ward, &error)) {
            if (exit_trap_is_armed(&ward->trap))
                return 0;
            next = MIN(next, ward->next_upkeep);
            continue;
        }
        if (ward != self->named)
            refuse_relative(self, &error);
        else if (!is_hopeless)
            events_say(self->watch.events, "%s", error.message);
        note_outcome(self, ward == self->named ? OUTCOME_FAILED : OUTCOME_COMPLETE);
        drop_ward(self, i);
        return 0;
    }
    return next;
}
