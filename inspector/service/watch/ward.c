#include "service/watch/ward.h"

#include "base/clock.h"

enum { MIN_RESERVED_PAGES = 2048, MAX_RESERVED_PAGES = 1 << 16 };
#define FIRST_RETRY 0.004
#define STEADY_UPKEEP 1.0

struct ward *ward_open(struct watch *watch, int pid, bool is_relative, struct error *error)
{
    struct ward *ward = alloc_zeroed(1, sizeof *ward);
    struct process *process = &ward->session.process;
    session_init(&ward->session, watch->binaries,
                 &(struct capture_options){.hold = HOLD_NEVER,
                                           .assumed_period = watch->settings->assumed_period});
    bool is_open =
        (is_relative ? process_open : process_open_patiently)(process, pid, error) &&
        ((ward->series = series_enter(watch->shared, process->target.pid, is_relative)) ||
         fail_as(error, ERROR_NO_ROOM,
                 "no more than %zu processes can be watched at once; give each part of the service "
                 "a watch of its own",
                 watch->shared->room));
    if (!is_open) {
        ward_close(&ward);
        return NULL;
    }
    session_attach(&ward->session);
    ward->pid = process->target.pid;
    ward->trap = (struct exit_trap){.process = process, .wait_status = -1};
    ward->retry = FIRST_RETRY;
    return ward;
}

void ward_close(struct ward **ward)
{
    if (*ward && (*ward)->series)
        series_leave((*ward)->series);
    if (*ward)
        session_close(&(*ward)->session);
    free(*ward);
    *ward = NULL;
}

static void reserve_pages(struct watch *watch, size_t pages)
{
    size_t needed = MIN(pages, MAX_RESERVED_PAGES / 2);
    if (watch->reserved_pages > needed + needed / 2)
        return;
    watch->reserved_pages = MAX(2 * needed, MIN_RESERVED_PAGES);
    page_cache_reserve(&watch->reserve, watch->reserved_pages);
}

bool ward_keep(struct watch *watch, struct ward *ward, struct error *error)
{
    struct session *session = &ward->session;
    if (!exit_trap_keep(&ward->trap, error))
        return false;
    oom_watch_update(&ward->oom, &session->process);
    reserve_pages(watch, ward->series->pages);
    ward->is_prepared = board_prepare(&ward->series->board, session, &ward->version);
    bool is_ready = ward->is_prepared && process_has_same_image(&session->process);
    ward->retry = ward->trap.saw_exec ? FIRST_RETRY
                  : is_ready          ? STEADY_UPKEEP
                                      : MIN(ward->retry * 1.5, STEADY_UPKEEP);
    ward->trap.saw_exec = false;
    ward->next_upkeep =
        clock_seconds() + (exit_trap_is_armed(&ward->trap) ? ward->retry : FIRST_RETRY / 4);
    return true;
}

bool ward_poll(struct ward *ward)
{
    exit_trap_poll(&ward->trap);
    bool is_armed = exit_trap_is_armed(&ward->trap);
    if (ward->trap.saw_exec || !is_armed)
        ward->next_upkeep = 0;
    return ward->trap.dying || ward->trap.reaped ||
           (!is_armed && process_has_ended(&ward->session.process));
}
