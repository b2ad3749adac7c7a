#include "service/watch/discovery.h"

#include "base/clock.h"
#include "base/files.h"

#define SCAN_SECONDS 0.02
/* A process can enter a cgroup without a fork, so the cgroup is listed this often in any case. */
#define FULL_SCAN_SECONDS 0.2

/* Scanning should take at most one part in this many of the time. */
enum { SCAN_COST = 50 };

static void list_cgroup(struct discovery *discovery, const struct watch *watch, u32_vec *all)
{
    if (discovery->cgroup && cgroup_list(discovery->cgroup, all))
        return;
    alloc_free(discovery->cgroup);
    if ((discovery->cgroup = cgroup_find(watch->settings->cgroup)))
        cgroup_list(discovery->cgroup, all);
    if (!discovery->has_reported && discovery->cgroup)
        events_say(watch->events, "watching every process in %s", discovery->cgroup);
    else if (!discovery->has_reported)
        events_say(watch->events,
                   "there is no cgroup %s yet; waiting for it, so check the name if its service is "
                   "running",
                   watch->settings->cgroup);
    discovery->has_reported = true;
}

static void list_named(struct discovery *discovery, const struct watch *watch, u32_vec *all)
{
    family_list_named(watch->settings->name, all);
    if (!discovery->has_reported)
        events_say(watch->events, "watching every process called %s%s", watch->settings->name,
                   all->len ? "" : "; there is none yet, so check the name with 'ps -e'");
    discovery->has_reported = true;
}

static bool is_fork_of_us(uint32_t pid)
{
    char path[32], name[THREAD_NAME_BYTES + 1];
    snprintf(path, sizeof path, "/proc/%u/comm", pid);
    read_small_file(AT_FDCWD, path, name, sizeof name);
    return !strcmp(name, WRITER_NAME "\n");
}

/* Returns whether `pid` is the tracer, or a child of the tracer, of the snapshotter or of a writer.
 */
static bool is_ours(const struct watch *watch, uint32_t pid)
{
    uint32_t parent = parent_of_pid(pid), tracer = (uint32_t)getpid();
    return pid == tracer || parent == tracer || is_fork_of_us(pid) ||
           (watch->snapshotter && parent == (uint32_t)watch->snapshotter);
}

/* Adds the PIDs that are to be tried again. The other entries are dropped: those processes have
 * been opened, or are gone. */
static void add_retries(struct discovery *discovery, u32_vec *found)
{
    size_t kept = 0;
    vec_each (each, &discovery->retries) {
        if (!each->is_wanted)
            continue;
        vec_push(found, each->pid);
        discovery->retries.at[kept++] = (struct open_retry){each->pid, each->until, false};
    }
    discovery->retries.len = kept;
}

bool discovery_retry(struct discovery *discovery, uint32_t pid)
{
    vec_each (each, &discovery->retries)
        if (each->pid == pid)
            return each->is_wanted = clock_seconds() < each->until;
    vec_push(&discovery->retries, {pid, clock_seconds() + EXEC_SECONDS, true});
    return true;
}

void discovery_scan(struct discovery *discovery, const struct watch *watch, const u32_vec *tracees,
                    u32_vec *found)
{
    double start = clock_seconds();
    found->len = 0;
    if (start < discovery->next_scan)
        return;
    discovery->next_scan = start + SCAN_SECONDS;
    add_retries(discovery, found);
    if (!family_may_have_grown(&discovery->family) && start < discovery->next_full_scan)
        return;
    AUTO_VEC u32_vec all = {0};
    CLEANUP(map_free) struct map before = discovery->known;
    discovery->known = (struct map){0};
    if (watch->settings->cgroup)
        list_cgroup(discovery, watch, &all);
    else if (watch->settings->follows_children)
        family_list(&discovery->family, tracees, &all);
    if (watch->settings->name)
        list_named(discovery, watch, &all);
    vec_each (pid, &all)
        if (map_add(&discovery->known, *pid) && map_get(&before, *pid) == NONE &&
            !is_ours(watch, *pid))
            vec_push(found, *pid);
    double cost = (clock_seconds() - start) * SCAN_COST;
    discovery->next_scan = start + MIN(MAX(SCAN_SECONDS, cost), FULL_SCAN_SECONDS);
    discovery->next_full_scan =
        start +
        (settings_are_open_ended(watch->settings) ? FULL_SCAN_SECONDS : 10 * FULL_SCAN_SECONDS);
}

void discovery_free(struct discovery *discovery)
{
    family_free(&discovery->family);
    alloc_free(discovery->cgroup);
    map_free(&discovery->known);
    vec_free(&discovery->retries);
}
