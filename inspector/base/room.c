#include "base/room.h"

#include <sys/resource.h>

#include "base/files.h"
#include "base/text.h"

#define CGROUPS "/sys/fs/cgroup"

static uint64_t read_number(const char *folder, const char *file, const char *key,
                            uint64_t otherwise)
{
    char text[16 << 10];
    AUTO_FREE char *path = text_format("%s/%s", folder, file);
    if (read_small_file(AT_FDCWD, path, text, sizeof text) <= 0 || starts_with(text, "max"))
        return otherwise;
    return keyed_number(text, key, 10, otherwise);
}

/* Cached files count as used, but give way. */
static struct room room_in_group(const char *folder, bool is_unified)
{
    uint64_t limit =
        read_number(folder, is_unified ? "memory.max" : "memory.limit_in_bytes", "", UINT64_MAX);
    if (limit == UINT64_MAX)
        return (struct room){limit, limit};
    uint64_t used =
        read_number(folder, is_unified ? "memory.current" : "memory.usage_in_bytes", "", 0);
    uint64_t cached =
        read_number(folder, "memory.stat", is_unified ? "inactive_file " : "total_inactive_file ",
                    0) +
        read_number(folder, "memory.stat", is_unified ? "active_file " : "total_active_file ", 0);
    return (struct room){limit, limit - MIN(limit, used - MIN(used, cached))};
}

struct room room_of_process(int folder_in_proc)
{
    char text[4096] = "";
    read_small_file(folder_in_proc, folder_in_proc == AT_FDCWD ? "/proc/self/cgroup" : "cgroup",
                    text, sizeof text);
    const char *old = strstr(text, ":memory:/"), *line = old ? old : strstr(text, "0::/");
    const char *path = line ? strchr(line, '/') : "";
    AUTO_FREE char *folder =
        text_format(CGROUPS "%s%.*s", old ? "/memory" : "", (int)strcspn(path, "\n"), path);
    struct room room = {read_number("/proc", "meminfo", "MemTotal:", UINT64_MAX >> 10) << 10,
                        read_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX >> 10) << 10};
    for (; starts_with(folder, CGROUPS); *strrchr(folder, '/') = '\0') {
        struct room here = room_in_group(folder, !old);
        room = here.left < room.left ? here : room;
    }
    return room;
}

static uint64_t room_under(struct rlimit limit, const char *usage)
{
    uint64_t used = read_number("/proc/self", "status", usage, 0) << 10;
    return limit.rlim_cur - MIN(limit.rlim_cur, used);
}

uint64_t room_for_memory(void)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    uint64_t rooms[] = {room_of_process(AT_FDCWD).left, room_under(space, "VmSize:"),
                        room_under(data, "VmData:")};
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(rooms); i++)
        least = MIN(least, rooms[i]);
    return least;
}
