#include "service/watch/kin.h"

#include "base/clock.h"

#define LOOK_SECONDS 0.02
/* A process can enter a cgroup without a fork. */
#define FULL_LOOK_SECONDS 0.2

enum { LOOK_COST = 50 }; /* looking takes at most one part in this many of the time */

static void list_cgroup(struct kin *kin, const struct watch *watch, u32_vec *all)
{
    if (kin->cgroup && cgroup_list(kin->cgroup, all))
        return;
    free(kin->cgroup);
    if ((kin->cgroup = cgroup_find(watch->settings->cgroup)))
        cgroup_list(kin->cgroup, all);
    if (!kin->has_spoken && kin->cgroup)
        events_say(watch->events, "watching every process in %s", kin->cgroup);
    else if (!kin->has_spoken)
        events_say(watch->events,
                   "there is no cgroup %s yet; waiting for it, so check the name if its service is "
                   "running",
                   watch->settings->cgroup);
    kin->has_spoken = true;
}

static bool is_ours(const struct watch *watch, uint32_t pid)
{
    uint32_t parent = parent_of_pid(pid), tracer = (uint32_t)getpid();
    return pid == tracer || parent == tracer || (watch->scout && parent == (uint32_t)watch->scout);
}

/* Those that were not asked for again have been opened, or are gone. */
static void repeat_refused(struct kin *kin, u32_vec *found)
{
    size_t kept = 0;
    vec_each (each, &kin->second_tries) {
        if (!each->is_wanted)
            continue;
        vec_push(found, each->pid);
        kin->second_tries.at[kept++] = (struct second_try){each->pid, each->until, false};
    }
    kin->second_tries.len = kept;
}

bool kin_try_again(struct kin *kin, uint32_t pid)
{
    vec_each (each, &kin->second_tries)
        if (each->pid == pid)
            return each->is_wanted = clock_seconds() < each->until;
    vec_push(&kin->second_tries, {pid, clock_seconds() + EXEC_SECONDS, true});
    return true;
}

void kin_look(struct kin *kin, const struct watch *watch, const u32_vec *wards, u32_vec *found)
{
    double start = clock_seconds();
    found->len = 0;
    if (start < kin->next_look)
        return;
    kin->next_look = start + LOOK_SECONDS;
    repeat_refused(kin, found);
    if (!family_may_have_grown(&kin->family) && start < kin->next_full_look)
        return;
    AUTO_VEC u32_vec all = {0};
    CLEANUP(map_free) struct map before = kin->known;
    kin->known = (struct map){0};
    if (watch->settings->cgroup)
        list_cgroup(kin, watch, &all);
    else
        family_list(&kin->family, wards, &all);
    vec_each (pid, &all)
        if (map_add(&kin->known, *pid) && map_get(&before, *pid) == NONE && !is_ours(watch, *pid))
            vec_push(found, *pid);
    double cost = (clock_seconds() - start) * LOOK_COST;
    kin->next_look = start + MIN(MAX(LOOK_SECONDS, cost), FULL_LOOK_SECONDS);
    kin->next_full_look =
        start + (watch->settings->cgroup ? FULL_LOOK_SECONDS : 10 * FULL_LOOK_SECONDS);
}

void kin_free(struct kin *kin)
{
    family_free(&kin->family);
    free(kin->cgroup);
    map_free(&kin->known);
    vec_free(&kin->second_tries);
}
