#include "service/watch/tracee.h"

#include "base/clock.h"

/* With pages of 4 KiB, the reserve takes from 8 to 256 MiB. */
enum { MIN_RESERVED_PAGES = 2048, MAX_RESERVED_PAGES = 1 << 16 };
/* After an exec, the delay between maintenance calls starts at MIN_RETRY seconds. It grows to
 * MAINTENANCE_SECONDS, and jumps there once the heaps are known. */
#define MIN_RETRY 0.004
#define MAINTENANCE_SECONDS 1.0

struct tracee *tracee_open(struct watch *watch, int pid, bool is_discovered, struct error *error)
{
    struct tracee *tracee = alloc_zeroed(1, sizeof *tracee);
    struct process *process = &tracee->session.process;
    session_init(&tracee->session, watch->binaries, watch->settings->assumed_period);
    bool is_open =
        (is_discovered ? process_open : process_open_patiently)(process, pid, error) &&
        ((tracee->slot = slot_acquire(watch->shared, process->target.pid, is_discovered)) ||
         fail_as(error, ERROR_NO_ROOM,
                 "no more than %zu processes can be watched at once; give each part of the service "
                 "a watch of its own",
                 watch->shared->capacity));
    if (!is_open) {
        tracee_close(&tracee);
        return NULL;
    }
    session_attach(&tracee->session);
    tracee->pid = process->target.pid;
    tracee->trap = (struct exit_trap){.process = process, .wait_status = -1};
    vec_reserve(&tracee->trap.last.list, 4);
    tracee->retry = MIN_RETRY;
    return tracee;
}

void tracee_rest(struct tracee *tracee)
{
    thread_keeper_stop(&tracee->keeper, NULL);
    last_copy_free(&tracee->copy);
    snapshot_free(&tracee->remains.snapshot);
    vec_free(&tracee->trap.last.list);
}

void tracee_close(struct tracee **tracee)
{
    if (*tracee)
        tracee_rest(*tracee);
    if (*tracee && (*tracee)->slot)
        slot_release((*tracee)->slot);
    if (*tracee)
        session_close(&(*tracee)->session);
    alloc_free(*tracee);
    *tracee = NULL;
}

/* Keeps the reserve well above the `pages` that the last snapshot copied, since the heap may grow
 * before the death. */
static void reserve_pages(struct watch *watch, size_t pages)
{
    size_t needed = MIN(pages, MAX_RESERVED_PAGES / 2);
    if (watch->is_reserve_lent || watch->reserved_pages > needed + needed / 2)
        return;
    watch->reserved_pages = MAX(2 * needed, MIN_RESERVED_PAGES);
    page_cache_reserve(&watch->reserve, watch->reserved_pages);
}

/* Near the limit, all threads are traced and the memory is copied ahead. */
static void follow_pressure(const struct watch *watch, struct tracee *tracee)
{
    uint64_t limit = tracee->slot->near_limit;
    if (tracee->is_near != (limit != 0))
        tracee->is_near = tracee->trap.wants_leader = limit;
    if (tracee->copy && tracee->copy->is_done)
        last_copy_free(&tracee->copy);
    if (tracee->copy && !limit)
        last_copy_cancel(tracee->copy);
    if (!tracee->copy && limit)
        tracee->copy = last_copy_start(tracee->pid, watch->folder, limit);
    if (!limit)
        thread_keeper_stop(&tracee->keeper, NULL);
}

static bool keep_trap(struct tracee *tracee, struct error *error)
{
    if (!exit_trap_keep(&tracee->trap, error)) {
        /* The keeper may have all the threads that are left. */
        bool had_keeper = tracee->keeper;
        thread_keeper_stop(&tracee->keeper, NULL);
        return had_keeper;
    }
    if (tracee->is_near && !tracee->keeper && exit_trap_is_armed(&tracee->trap))
        tracee->keeper = thread_keeper_start(&tracee->session.process);
    return true;
}

bool tracee_needs_maintenance(const struct tracee *tracee)
{
    return clock_seconds() >= tracee->next_maintenance ||
           tracee->is_near != (tracee->slot->near_limit != 0);
}

bool tracee_maintain(struct watch *watch, struct tracee *tracee, struct error *error)
{
    struct session *session = &tracee->session;
    follow_pressure(watch, tracee);
    if (!keep_trap(tracee, error))
        return false;
    oom_watch_update(&tracee->oom, &session->process);
    reserve_pages(watch, tracee->slot->pages);
    tracee->is_prepared = shared_state_load_heaps(&tracee->slot->state, session, &tracee->version);
    bool is_ready = tracee->is_prepared && process_has_same_image(&session->process);
    tracee->retry = tracee->trap.saw_exec ? MIN_RETRY
                    : is_ready            ? MAINTENANCE_SECONDS
                                          : MIN(tracee->retry * 1.5, MAINTENANCE_SECONDS);
    tracee->trap.saw_exec = false;
    tracee->next_maintenance =
        clock_seconds() + (exit_trap_is_armed(&tracee->trap) ? tracee->retry : MIN_RETRY / 4);
    return true;
}

bool tracee_poll(struct tracee *tracee)
{
    thread_keeper_wake(tracee->keeper);
    exit_trap_poll(&tracee->trap);
    bool is_armed = exit_trap_is_armed(&tracee->trap);
    if (tracee->trap.saw_exec || !is_armed)
        tracee->next_maintenance = 0;
    return tracee->trap.dying || tracee->trap.reaped ||
           (!is_armed && process_has_ended(&tracee->session.process));
}
