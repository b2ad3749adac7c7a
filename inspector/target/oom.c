#include "target/oom.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/text.h"

#define CGROUPS "/sys/fs/cgroup"

static uint64_t read_counter(const char *folder, const char *file, const char *key)
{
    char path[1100], text[16 << 10];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    read_small_file(AT_FDCWD, path, text, sizeof text);
    return keyed_number(text, key, 10, UINT64_MAX);
}

static struct oom_counts read_counts(const char *group)
{
    struct oom_counts counts = {.machine_kills = read_counter("/proc", "vmstat", "oom_kill ")};
    char folder[1024];
    snprintf(folder, sizeof folder, "%s", group);
    /* The kill is counted where the victim is; the limit that it hit may be an ancestor's. */
    for (char *slash = folder + strlen(folder); starts_with(folder, CGROUPS);
         slash = strrchr(folder, '/')) {
        *slash = '\0';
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

static void find_group(struct oom_watch *watch, const struct process *process)
{
    char text[4096];
    if (read_small_file(process->folder, "cgroup", text, sizeof text) <= 0)
        return;
    const char *old = strstr(text, ":memory:/"),
               *unified = starts_with(text, "0::/") ? text : strstr(text, "\n0::/");
    const char *path = old || unified ? strchr(old ? old : unified, '/') : "/..";
    /* From another cgroup namespace, the path leads out of what we can see. */
    if (starts_with(path, "/.."))
        watch->group[0] = '\0';
    else
        snprintf(watch->group, sizeof watch->group, CGROUPS "%s%.*s", old ? "/memory" : "",
                 (int)strcspn(path, "\n"), path);
}

void oom_watch_update(struct oom_watch *watch, const struct process *process)
{
    find_group(watch, process);
    struct oom_counts now = read_counts(watch->group);
    /* The counters rise just before the signal is sent, so the newest could already hold the kill.
     */
    uint64_t group = hash_bytes(watch->group, strlen(watch->group)) | 1;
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
    return watch->group[0]
               ? "OOM-killed as the machine ran out of memory (a global OOM; SIGKILL)"
               : "OOM-killed, it seems: it got SIGKILL just as the kernel counted such a kill";
}

static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
           signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
}

struct death oom_describe_death(const struct oom_watch *watch, int wait_status)
{
    struct death death = {"ended unobserved", false};
    if (wait_status >= 0 && WIFEXITED(wait_status)) {
        snprintf(death.text, sizeof death.text, "exited with status %d", WEXITSTATUS(wait_status));
        return death;
    }
    int signal = wait_status < 0 ? SIGKILL : WTERMSIG(wait_status);
    const char *oom = signal == SIGKILL ? describe_kill(watch) : NULL;
    death.was_killed = oom || (wait_status >= 0 && !is_crash(signal));
    if (oom)
        snprintf(death.text, sizeof death.text, "%s", oom);
    else if (wait_status >= 0)
        snprintf(death.text, sizeof death.text, "%s %s (signal %d)",
                 is_crash(signal) ? "crashed with" : "killed by", signal_name(signal), signal);
    return death;
}
