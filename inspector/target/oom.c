#include "target/oom.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/text.h"

static uint64_t read_counter(const char *folder, const char *file, const char *key)
{
    return read_kernel_number(folder, file, key, UINT64_MAX);
}

static struct oom_counts read_counts(struct cgroup group)
{
    struct oom_counts counts = {.machine_kills = read_counter("/proc", "vmstat", "oom_kill ")};
    /* The kill is counted where the victim is; the limit that it hit may be an ancestor's. */
    for (const char *folder = group.folder; cgroup_is_within(&group); cgroup_go_up(&group)) {
        uint64_t kills = read_counter(folder, "memory.events", "oom_kill ");
        uint64_t hits = read_counter(folder, "memory.events.local", "oom ");
        if (kills == UINT64_MAX) {
            kills = read_counter(folder, "memory.oom_control", "oom_kill ");
            hits = read_counter(folder, "memory.failcnt", "");
        }
        if (!counts.has_group && kills != UINT64_MAX) {
            counts.group_kills = kills;
            counts.has_group = true;
        }
        counts.limit_hits += hits == UINT64_MAX ? 0 : hits;
    }
    return counts;
}

void oom_watch_update(struct oom_watch *watch, const struct process *process)
{
    cgroup_of_process(process->folder, &watch->group);
    struct oom_counts now = read_counts(watch->group);
    /* Compare with the update before this one. The counters rise just before the signal is sent, so
     * this update could already include the kill. */
    uint64_t group = hash_bytes(watch->group.folder, strlen(watch->group.folder)) | 1;
    watch->before = group == watch->latest_group ? watch->latest : now;
    watch->latest = now;
    watch->latest_group = group;
}

static const char *describe_kill(const struct oom_watch *watch)
{
    struct oom_counts now = read_counts(watch->group), before = watch->before;
    if (now.has_group && now.group_kills > before.group_kills)
        return now.limit_hits > before.limit_hits
                   ? "OOM-killed at its cgroup's memory limit (SIGKILL)"
                   : "OOM-killed as the machine ran out of memory (a global OOM; SIGKILL)";
    if (now.has_group || now.machine_kills <= before.machine_kills)
        return NULL;
    return watch->group.folder[0]
               ? "OOM-killed as the machine ran out of memory (a global OOM; SIGKILL)"
               : "OOM-killed, it seems: it got SIGKILL just as the kernel counted such a kill";
}

static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
           signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
}

struct ending oom_describe_death(const struct oom_watch *watch, int wait_status)
{
    struct ending ending = {.text = "ended unobserved"};
    if (wait_status >= 0 && WIFEXITED(wait_status)) {
        snprintf(ending.text, sizeof ending.text, "exited with status %d",
                 WEXITSTATUS(wait_status));
        return ending;
    }
    int signal = wait_status < 0 ? SIGKILL : WTERMSIG(wait_status);
    const char *oom = signal == SIGKILL ? describe_kill(watch) : NULL;
    ending.is_oom = oom;
    ending.was_killed = oom || (wait_status >= 0 && !is_crash(signal));
    if (oom)
        snprintf(ending.text, sizeof ending.text, "%s", oom);
    else if (wait_status >= 0)
        snprintf(ending.text, sizeof ending.text, "%s %s (signal %d)",
                 is_crash(signal) ? "crashed with" : "killed by", signal_name(signal), signal);
    return ending;
}
