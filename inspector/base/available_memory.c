#include "base/available_memory.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "base/cgroup.h"
#include "base/files.h"

/* The cgroup counts cached files as used, but the kernel would drop them, so they count as free
 * here. */
static struct room room_in_group(const char *folder, bool is_unified)
{
    uint64_t limit = read_kernel_number(folder, is_unified ? "memory.max" : "memory.limit_in_bytes",
                                        "", UINT64_MAX);
    if (limit == UINT64_MAX)
        return (struct room){limit, limit};
    uint64_t used =
        read_kernel_number(folder, is_unified ? "memory.current" : "memory.usage_in_bytes", "", 0);
    uint64_t cached =
        read_kernel_number(folder, "memory.stat",
                           is_unified ? "inactive_file " : "total_inactive_file ", 0) +
        read_kernel_number(folder, "memory.stat",
                           is_unified ? "active_file " : "total_active_file ", 0);
    return (struct room){limit, limit - MIN(limit, used - MIN(used, cached))};
}

/* A container of the same pod has a cgroup that we cannot see, but has it mounted itself. */
static struct room room_in_container(int folder_in_proc)
{
    char folder[64];
    struct statfs mount;
    snprintf(folder, sizeof folder, "/proc/self/fd/%d/root" CGROUPS, folder_in_proc);
    return !statfs(folder, &mount) && mount.f_type == CGROUP2_SUPER_MAGIC
               ? room_in_group(folder, true)
               : (struct room){UINT64_MAX, UINT64_MAX};
}

struct room available_memory_of_process(int folder_in_proc)
{
    struct cgroup group = {"", true};
    cgroup_of_process(folder_in_proc, &group);
    struct room room = {read_kernel_number("/proc", "meminfo", "MemTotal:", UINT64_MAX >> 10) << 10,
                        read_kernel_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX >> 10)
                            << 10};
    if (!*group.folder && folder_in_proc != AT_FDCWD) {
        struct room there = room_in_container(folder_in_proc);
        return there.left < room.left ? there : room;
    }
    for (; cgroup_is_within(&group); cgroup_go_up(&group)) {
        struct room here = room_in_group(group.folder, group.is_unified);
        room = here.left < room.left ? here : room;
    }
    return room;
}

bool machine_has_swap(void)
{
    return read_kernel_number("/proc", "meminfo", "SwapTotal:", 0);
}

static uint64_t room_under(struct rlimit limit, const char *usage)
{
    uint64_t used = read_kernel_number("/proc/self", "status", usage, 0) << 10;
    return limit.rlim_cur - MIN(limit.rlim_cur, used);
}

uint64_t available_address_space(void)
{
    struct rlimit space;
    return getrlimit(RLIMIT_AS, &space) || space.rlim_cur == RLIM_INFINITY
               ? UINT64_MAX
               : room_under(space, "VmSize:");
}

uint64_t available_memory(void)
{
    struct rlimit data = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_DATA, &data);
    uint64_t rooms[] = {available_memory_of_process(AT_FDCWD).left, available_address_space(),
                        room_under(data, "VmData:")};
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(rooms); i++)
        least = MIN(least, rooms[i]);
    return least;
}

bool available_memory_is_limited(void)
{
    struct rlimit space, data;
    return (!getrlimit(RLIMIT_AS, &space) && space.rlim_cur != RLIM_INFINITY) ||
           (!getrlimit(RLIMIT_DATA, &data) && data.rlim_cur != RLIM_INFINITY);
}

void available_memory_restrict(double share)
{
    struct rlimit data;
    uint64_t used = read_kernel_number("/proc/self", "status", "VmData:", 0) << 10;
    if (getrlimit(RLIMIT_DATA, &data))
        return;
    data.rlim_cur = MIN(data.rlim_cur, used + (uint64_t)(share * (double)available_memory()));
    setrlimit(RLIMIT_DATA, &data);
}
