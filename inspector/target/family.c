#include "target/family.h"

#include <dirent.h>
#include <stdio.h>

#include "base/cgroup.h"
#include "base/files.h"
#include "base/text.h"
#include "target/process.h"

/* How deep to descend when listing a cgroup, and when searching for a unit by its name alone. */
enum { MAX_DEPTH = 16, DEPTH_OF_UNITS = 5, STAT_BYTES = 256 };

static void read_in_proc(uint32_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    if (read_small_file(AT_FDCWD, path, text, size) <= 0)
        *text = '\0';
}

char state_of_pid(uint32_t pid)
{
    char text[STAT_BYTES];
    read_in_proc(pid, "stat", text, sizeof text);
    return *stat_field(text, STAT_STATE);
}

bool pid_is_active(uint32_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/task", pid);
    DIR *listing = opendir(path);
    bool is_active = false;
    for (const struct dirent *entry; !is_active && listing && (entry = readdir(listing));) {
        char state = state_of_pid((uint32_t)strtoul(entry->d_name, NULL, 10));
        is_active = state != 'T' && !state_is_dead(state);
    }
    if (listing)
        closedir(listing);
    return is_active;
}

uint32_t parent_of_pid(uint32_t pid)
{
    char text[STAT_BYTES];
    read_in_proc(pid, "stat", text, sizeof text);
    return (uint32_t)strtoul(stat_field(text, STAT_PARENT), NULL, 10);
}

uint64_t resident_of_pid(uint32_t pid)
{
    char text[256];
    read_in_proc(pid, "statm", text, sizeof text);
    return strtoull(text + strcspn(text, " "), NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

bool family_may_have_grown(struct family *family)
{
    char text[128] = "";
    uint64_t before = family->last_pid;
    read_small_file(AT_FDCWD, "/proc/loadavg", text, sizeof text);
    family->last_pid = strrchr(text, ' ') ? strtoull(strrchr(text, ' '), NULL, 10) : 0;
    return !family->last_pid || family->last_pid != before;
}

void family_list(struct family *family, const u32_vec *ancestors, u32_vec *found)
{
    CLEANUP(map_free) struct map known = family->parents, members = {0};
    AUTO_VEC u32_vec all = {0};
    DIR *listing = opendir("/proc");
    family->parents = (struct map){0};
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10), parent = map_get(&known, pid);
        if (!pid)
            continue;
        *map_at(&family->parents, pid) = parent == NONE ? parent_of_pid(pid) : parent;
        vec_push(&all, pid);
    }
    if (listing)
        closedir(listing);
    vec_each (ancestor, ancestors)
        map_add(&members, *ancestor);
    found->len = 0;
    for (size_t before = SIZE_MAX; before != found->len;) {
        before = found->len;
        vec_each (pid, &all)
            if (map_get(&members, map_get(&family->parents, *pid)) != NONE &&
                map_add(&members, *pid))
                vec_push(found, *pid);
    }
}

void family_list_named(const char *name, u32_vec *found)
{
    AUTO_FREE char *wanted = text_format("%.*s\n", THREAD_NAME_BYTES - 1, name);
    DIR *listing = opendir("/proc");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        char text[THREAD_NAME_BYTES + 1] = "";
        if (pid)
            read_in_proc(pid, "comm", text, sizeof text);
        if (!strcmp(text, wanted))
            vec_push(found, pid);
    }
    if (listing)
        closedir(listing);
}

void family_free(struct family *family)
{
    map_free(&family->parents);
}

/* Returns the path of the next folder in `listing`, which the caller frees. After the last one,
 * closes the listing and returns null. */
static char *next_subgroup(DIR *listing, const char *folder)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            return text_format("%s/%s", folder, entry->d_name);
    if (listing)
        closedir(listing);
    return NULL;
}

static bool is_cgroup(const char *folder)
{
    AUTO_FREE char *path = text_format("%s/cgroup.procs", folder);
    return !access(path, F_OK);
}

static char *search(const char *folder, const char *name, unsigned depth)
{
    char *found = text_format("%s/%s", folder, name);
    if (is_cgroup(found))
        return found;
    alloc_free(found);
    found = NULL;
    DIR *listing = depth ? opendir(folder) : NULL;
    for (char *inner; (inner = next_subgroup(listing, folder)); alloc_free(inner))
        found = found ? found : search(inner, name, depth - 1);
    return found;
}

char *cgroup_find(const char *name)
{
    if (strchr(name, '/') && is_cgroup(name))
        return text_copy(name);
    if (strchr(name, '/'))
        return search(CGROUPS, name + (*name == '/'), 0);
    /* Any user may have a unit of the same name as the system's. */
    char *found = search(CGROUPS "/system.slice", name, DEPTH_OF_UNITS - 1);
    return found ? found : search(CGROUPS, name, DEPTH_OF_UNITS);
}

static bool list_within(const char *folder, u32_vec *found, unsigned depth)
{
    AUTO_FREE char *path = text_format("%s/cgroup.procs", folder), *line = NULL;
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;)
        if (strtoul(line, NULL, 10))
            vec_push(found, (uint32_t)strtoul(line, NULL, 10));
    fclose(file);
    DIR *listing = depth < MAX_DEPTH ? opendir(folder) : NULL;
    for (char *inner; (inner = next_subgroup(listing, folder)); alloc_free(inner))
        list_within(inner, found, depth + 1);
    return true;
}

bool cgroup_list(const char *folder, u32_vec *found)
{
    return list_within(folder, found, 0);
}
