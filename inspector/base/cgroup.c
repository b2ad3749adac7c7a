#include "base/cgroup.h"

#include <stdio.h>

#include "base/files.h"
#include "base/text.h"

bool cgroup_of_process(int folder_in_proc, struct cgroup *group)
{
    char text[4000];
    if (read_small_file(folder_in_proc, folder_in_proc == AT_FDCWD ? "/proc/self/cgroup" : "cgroup",
                        text, sizeof text) <= 0)
        return false;
    const char *old = strstr(text, ":memory:/"), *line = old ? old
                                                         : starts_with(text, "0::/")
                                                             ? text
                                                             : strstr(text, "\n0::/");
    *group = (struct cgroup){.is_unified = !old};
    if (line) {
        const char *path = strchr(line, '/');
        snprintf(group->folder, sizeof group->folder, CGROUPS "%s%.*s", old ? "/memory" : "",
                 (int)strcspn(path, "\n"), path);
    }
    return true;
}

bool cgroup_is_within(const struct cgroup *group)
{
    return starts_with(group->folder, CGROUPS);
}

void cgroup_go_up(struct cgroup *group)
{
    *strrchr(group->folder, '/') = '\0';
}

uint64_t read_kernel_number(const char *folder, const char *file, const char *key,
                            uint64_t otherwise)
{
    char path[sizeof(struct cgroup) + 64], text[16 << 10];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    if (read_small_file(AT_FDCWD, path, text, sizeof text) <= 0 || starts_with(text, "max"))
        return otherwise;
    return keyed_number(text, key, 10, otherwise);
}
