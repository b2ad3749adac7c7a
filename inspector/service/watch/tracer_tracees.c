/* How the tracer adds tracees, maintains them, and handles their exits. */
#include <sys/wait.h>

#include "base/clock.h"
#include "service/watch/deaths.h"
#include "service/watch/tracer.h"
#include "target/ptrace.h"

#define MAX_SLEEP_SECONDS 0.1
/* How long one killed process is held while we wait for the others of its group. */
#define MAX_DYING_WAIT_SECONDS 0.25

/* Keeps the worst outcome: failed, then partial, then complete. */
static void note_outcome(struct tracer *self, enum outcome outcome)
{
    self->outcome =
        self->outcome == OUTCOME_FAILED || outcome == OUTCOME_COMPLETE ? self->outcome : outcome;
}

/* Records the end of a child that may be a writer or the snapshotter. */
static void note_end(struct tracer *self, int pid, int status)
{
    vec_each (writer, &self->writers) {
        if (*writer != (uint32_t)pid)
            continue;
        note_outcome(self, WIFEXITED(status) ? (enum outcome)WEXITSTATUS(status) : OUTCOME_FAILED);
        *writer = self->writers.at[--self->writers.len];
    }
    if (pid == self->watch.snapshotter) {
        self->watch.snapshotter = 0;
        events_say(self->watch.events, "warning: the process that takes the snapshots has died; "
                                       "the final profile is still watched for");
    }
}

static bool belongs_to_tracee(const struct tracer *self, int tid)
{
    vec_each (tracee, &self->tracees)
        if (tid == (*tracee)->pid || exit_trap_traces(&(*tracee)->trap, tid))
            return true;
    return self->is_parent && tid == self->launch.pid;
}

/* As a container's first process, we inherit every orphan. A thread of a dropped tracee may also
 * report its stop late, and is then detached. */
void tracer_reap_others(struct tracer *self)
{
    for (int tid; (tid = thread_next_event(NULL)) && !belongs_to_tracee(self, tid);) {
        struct thread_report report = thread_poll(tid);
        if (report.event != THREAD_GONE) {
            thread_detach(tid, report);
            return;
        }
        note_end(self, tid, report.wait_status);
    }
}

static void drop_tracee(struct tracer *self, size_t index)
{
    struct tracee *tracee = vec_at(&self->tracees, index);
    self->tracees.at[index] = self->tracees.at[--self->tracees.len];
    if (tracee != self->named) {
        tracee_close(&tracee);
        return;
    }
    tracee_rest(tracee);
    slot_release(tracee->slot);
    tracee->slot = NULL;
    self->named_ended = clock_seconds();
}

/* After a SIGKILL, waits briefly for the other dying tracees to reach their traps. The processes of
 * a group kill arrive in any order, and the largest should be read first. */
static void await_dying_tracees(struct tracer *self)
{
    bool has_kill = false;
    vec_each (tracee, &self->tracees)
        has_kill |= !(*tracee)->remains.is_copying && tracee_poll(*tracee) &&
                    WTERMSIG((*tracee)->trap.wait_status) == SIGKILL;
    double deadline = clock_seconds() + MAX_DYING_WAIT_SECONDS;
    for (size_t i = 0; has_kill && i < self->tracees.len; i++) {
        struct tracee *tracee = self->tracees.at[i];
        if (tracee->was_awaited || tracee->trap.dying || !exit_trap_is_armed(&tracee->trap) ||
            !process_is_dying(&tracee->session.process))
            continue;
        tracee->was_awaited = true;
        while (!tracee_poll(tracee) && clock_seconds() < deadline)
            sleep_seconds(1e-4);
    }
}

/* Returns the index of the largest dying or dead tracee, or SIZE_MAX. The largest is the likeliest
 * cause of the kill, and its memory is what the others wait for. */
static size_t find_largest_dead(struct tracer *self)
{
    size_t largest = SIZE_MAX;
    self->watch.has_deaths_waiting = false;
    uint64_t largest_resident = 0;
    for (size_t i = 0; i < self->tracees.len; i++) {
        struct tracee *tracee = self->tracees.at[i];
        if (tracee->remains.is_copying || !tracee_poll(tracee))
            continue;
        uint64_t resident = self->tracees.len > 1 && tracee->trap.dying
                                ? resident_of_pid((uint32_t)tracee->trap.dying)
                                : 0;
        self->watch.has_deaths_waiting = largest != SIZE_MAX;
        if (largest == SIZE_MAX || resident > largest_resident) {
            largest = i;
            largest_resident = resident;
        }
    }
    return largest;
}

static void finish_death(struct tracer *self, size_t index)
{
    int writer;
    note_outcome(self, death_finish(&self->watch, self->tracees.at[index], &writer));
    if (writer)
        vec_push(&self->writers, (uint32_t)writer);
    drop_tracee(self, index);
}

static bool finish_copied(struct tracer *self)
{
    for (size_t i = 0; i < self->tracees.len; i++) {
        struct tracee *tracee = self->tracees.at[i];
        if (tracee->remains.is_copying && death_is_copied(&self->watch, tracee)) {
            finish_death(self, i);
            return true;
        }
    }
    return false;
}

bool tracer_handle_exit(struct tracer *self)
{
    if (finish_copied(self))
        return true;
    size_t largest = find_largest_dead(self);
    if (largest != SIZE_MAX && self->tracees.len > 1) {
        await_dying_tracees(self);
        largest = find_largest_dead(self);
    }
    if (largest == SIZE_MAX)
        return false;
    struct tracee *tracee = self->tracees.at[largest];
    if (tracee == self->named && self->launch.pid && launch_result(&self->launch) > 0) {
        self->outcome = OUTCOME_FAILED;
        drop_tracee(self, largest);
        return true;
    }
    death_begin(&self->watch, tracee);
    if (!tracee->remains.is_copying)
        finish_death(self, largest);
    return true;
}

void tracer_release_binaries(struct tracer *self)
{
    vec_each (tracee, &self->tracees)
        binary_cache_mark(&(*tracee)->session.modules);
    if (self->named)
        binary_cache_mark(&self->named->session.modules);
    binary_cache_sweep(self->watch.binaries);
}

static void warn_left_out(struct tracer *self, const struct error *error)
{
    if (!self->has_warned_left_out)
        events_say(self->watch.events, "warning: a process is left out: %s", error->message);
    self->has_warned_left_out = true;
}

void tracer_add_discovered(struct tracer *self)
{
    AUTO_VEC u32_vec pids = {0};
    AUTO_VEC u32_vec found = {0};
    vec_each (tracee, &self->tracees)
        vec_push(&pids, (uint32_t)(*tracee)->pid);
    discovery_scan(&self->discovery, &self->watch, &pids, &found);
    vec_each (pid, &found) {
        struct error error;
        if (belongs_to_tracee(self, (int)*pid))
            continue;
        struct tracee *tracee = tracee_open(&self->watch, (int)*pid, true, &error);
        if (tracee) {
            vec_push(&self->tracees, tracee);
            self->watch.has_had_children = true;
            /* If tracing is refused, tracee_maintain() meets the refusal again and reports it. */
            exit_trap_keep(&tracee->trap, &error);
        } else if (error.kind == ERROR_NO_ROOM ||
                   (!state_is_dead(state_of_pid(*pid)) &&
                    !discovery_retry(&self->discovery, *pid) && resident_of_pid(*pid))) {
            warn_left_out(self, &error);
        }
    }
}

/* This returns after one tracee, so that no signal waits for them all. The tracees take turns, so
 * that none is starved. */
double tracer_maintain_tracees(struct tracer *self)
{
    double next = clock_seconds() + MAX_SLEEP_SECONDS;
    for (size_t left = self->tracees.len; left; left--) {
        size_t i = self->turn++ % self->tracees.len;
        struct tracee *tracee = self->tracees.at[i];
        struct error error;
        if (tracee->remains.is_copying)
            continue;
        bool is_unreadable = tracee == self->named && tracee->slot->is_unreadable &&
                             self->tracees.len == 1 && !self->watch.has_had_children;
        if (!is_unreadable && !tracee_needs_maintenance(tracee)) {
            next = MIN(next, tracee->next_maintenance);
            continue;
        }
        if (!is_unreadable && tracee_maintain(&self->watch, tracee, &error)) {
            if (exit_trap_is_armed(&tracee->trap))
                return 0;
            next = MIN(next, tracee->next_maintenance);
            continue;
        }
        if (tracee != self->named)
            warn_left_out(self, &error);
        else if (!is_unreadable)
            events_say(self->watch.events, "%s", error.message);
        note_outcome(self, tracee == self->named ? OUTCOME_FAILED : OUTCOME_COMPLETE);
        drop_tracee(self, i);
        return 0;
    }
    return next;
}
