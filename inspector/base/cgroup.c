#include "base/cgroup.h"

#include <stdio.h>

#include "base/files.h"
#include "base/text.h"

static bool leaves_our_namespace(const char *path)
{
    return starts_with(path, "/../") || starts_with(path, "/..\n");
}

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
    const char *path = line ? strchr(line, '/') : NULL;
    if (path && !leaves_our_namespace(path))
        snprintf(group->folder, sizeof group->folder, CGROUPS "%s%.*s", old ? "/memory" : "",
                 (int)strcspn(path, "\n"), path);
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
