#include "target/descriptors.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

static void add_descriptor(struct descriptors *descriptors, int folder, const char *name)
{
    char link[64] = "";
    struct stat status;
    uint32_t number = (uint32_t)strtoul(name, NULL, 10);
    if (readlinkat(folder, name, link, sizeof link - 1) < 0)
        return;
    descriptors->has_ring |= !strcmp(link, "anon_inode:[io_uring]");
    if (!strcmp(link, "anon_inode:[eventpoll]"))
        vec_push(&descriptors->epolls, number);
    /* Only files in memory are examined, because stat() on another file may wait for its file
     * system. */
    if ((starts_with(link, "/memfd:") || starts_with(link, "/dev/shm/")) &&
        !fstatat(folder, name, &status, 0))
        *map_at(&descriptors->of_inode, status.st_ino) = number;
}

void descriptors_list(struct descriptors *descriptors, const struct process *process)
{
    descriptors_free(descriptors);
    AUTO_FREE char *path = text_format("task/%d/fd", process->reader);
    int folder = openat(process->folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *list = folder < 0 ? NULL : fdopendir(folder);
    if (!list) {
        close_indirect(&folder);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(list));)
        add_descriptor(descriptors, folder, entry->d_name);
    descriptors->are_listed = true;
    closedir(list);
}

void descriptors_free(struct descriptors *descriptors)
{
    vec_free(&descriptors->epolls);
    map_free(&descriptors->of_inode);
    *descriptors = (struct descriptors){0};
}

/* Takes the hexadecimal number after `mark` from each line that starts with `start`. */
static bool read_numbers(const struct process *process, const char *path, const char *start,
                         const char *mark, u64_vec *numbers)
{
    int fd = openat(process->folder, path, O_RDONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file) {
        close_indirect(&fd);
        return false;
    }
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;)
        if (starts_with(line, start) && strstr(line, mark))
            vec_push(numbers, strtoull(strstr(line, mark) + strlen(mark), NULL, 16));
    bool is_whole = !ferror(file);
    fclose(file);
    return is_whole;
}

void descriptors_read_pointers(const struct descriptors *descriptors, struct process *process)
{
    struct kernel_pointers *kept = &process->target.in_kernel;
    kept->of_epoll.len = kept->of_timers.len = 0;
    kept->are_known = descriptors->are_listed;
    kept->has_ring = descriptors->has_ring;
    vec_each (epoll, &descriptors->epolls) {
        AUTO_FREE char *path = text_format("task/%d/fdinfo/%u", process->reader, *epoll);
        kept->are_known &= read_numbers(process, path, "tfd:", "data:", &kept->of_epoll);
    }
    read_numbers(process, "timers", "signal:", "/", &kept->of_timers);
}
