#include "base/files.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/text.h"

/* The kernel's own limit on the links in one path. */
enum { MAX_LINKS = 40 };

static struct short_text path_of_fd(int fd)
{
    struct short_text path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* Rewrites `path` without links or "..", as if `root` were "/". For kernels and sandboxes that
 * have no openat2. */
static bool resolve_in_root(int root, const char *path, char resolved[PATH_MAX])
{
    AUTO_FREE char *rest = text_copy(path);
    size_t length = 1, links = 0;
    memcpy(resolved, ".", 2);
    for (const char *next = rest; *(next += strspn(next, "/"));) {
        size_t part = strcspn(next, "/"), before = length;
        if (part == 2 && starts_with(next, "..")) {
            char *slash = strrchr(resolved, '/');
            length = slash ? (size_t)(slash - resolved) : length;
        } else if (part != 1 || *next != '.') {
            if (length + part + 2 > PATH_MAX)
                return errno = ENAMETOOLONG, false;
            length += (size_t)snprintf(resolved + length, part + 2, "/%s", next);
        }
        resolved[length] = '\0';
        next += part;

        char target[PATH_MAX];
        ssize_t size = readlinkat(root, resolved, target, sizeof target - 1);
        if (size <= 0)
            continue;
        if (++links > MAX_LINKS)
            return errno = ELOOP, false;
        char *longer = text_format("%.*s/%s", (int)size, target, next);
        alloc_free(rest);
        next = rest = longer;
        length = target[0] == '/' ? 1 : before;
        resolved[length] = '\0';
    }
    return true;
}

static int open_in_root(int root, const char *path, int flags)
{
    if (root == AT_FDCWD)
        return open(path, flags);
    struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (fd >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
        return fd;
    char resolved[PATH_MAX];
    return resolve_in_root(root, path, resolved) ? openat(root, resolved, flags | O_NOFOLLOW) : -1;
}

static bool is_regular(int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return false;
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status.st_mode);
}

int open_regular(int root, const char *path)
{
    AUTO_CLOSE int handle = open_in_root(root, path, O_PATH | O_CLOEXEC);
    if (!is_regular(handle))
        return -1;
    /* Reopen through /proc, so that the path cannot be swapped after the check. Fall back to the
     * path where there is no /proc, as in an empty chroot. */
    int fd = open(path_of_fd(handle).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        fd = open_in_root(root, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (!is_regular(fd))
        close_indirect(&fd);
    return fd;
}

bool read_all_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (!got || errno != EINTR)
            return false;
    }
    return true;
}

ssize_t read_up_to(int fd, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(fd, (char *)buffer + done, size - done);
        if (got > 0)
            done += (size_t)got;
        else if (!got)
            break;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

bool write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)bytes + done, size - done);
        if (put > 0)
            done += (size_t)put;
        else if (!put || errno != EINTR)
            return false;
    }
    return true;
}

ssize_t read_small_file(int folder, const char *path, char *buffer, size_t size)
{
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read_up_to(fd, buffer, size - 1);
    buffer[MAX(length, 0)] = '\0';
    return length;
}

uint64_t keyed_number(const char *text, const char *key, int base, uint64_t otherwise)
{
    for (const char *found = text; (found = strstr(found, key)); found++)
        if (found == text || found[-1] == '\n')
            return strtoull(found + strlen(key), NULL, base);
    return otherwise;
}

uint64_t read_kernel_number(const char *folder, const char *file, const char *key,
                            uint64_t otherwise)
{
    char path[PATH_MAX + 64], text[16 << 10];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    if (read_small_file(AT_FDCWD, path, text, sizeof text) <= 0 || starts_with(text, "max"))
        return otherwise;
    return keyed_number(text, key, 10, otherwise);
}

static int open_draft(int folder, const char *path, mode_t mode, char *draft, size_t size)
{
    snprintf(draft, size, "%s/.heapinspect.%x.%llx", path, (unsigned)getpid(),
             (unsigned long long)clock_nanos(CLOCK_REALTIME));
    return openat(folder, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

int open_scratch(int folder, const char *path, mode_t mode)
{
    int fd = openat(folder, path, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    char draft[PATH_MAX];
    if (fd < 0 && (fd = open_draft(folder, path, mode, draft, sizeof draft)) >= 0)
        unlinkat(folder, draft, 0);
    return fd;
}

int open_temporary(struct error *error)
{
    const char *chosen = getenv("TMPDIR");
    const char *places[] = {chosen && *chosen ? chosen : "/var/tmp", "/tmp", "."};
    for (size_t i = 0; i < (chosen && *chosen ? 1 : COUNT_OF(places)); i++) {
        int fd = open_scratch(AT_FDCWD, places[i], 0600);
        if (fd >= 0)
            return fd;
    }
    error_set(error, ERROR_OTHER,
              "cannot make a temporary file in %s: %s; set TMPDIR to a folder with room", places[0],
              strerror(errno));
    return -1;
}

uint64_t disk_room(int fd, uint64_t size)
{
    const uint64_t max_spare = 512 << 20;
    struct statfs disk;
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (fd < 0 || fstatfs(fd, &disk) || (uint32_t)disk.f_type == TMPFS_MAGIC ||
        (uint32_t)disk.f_type == RAMFS_MAGIC)
        return 0;
    getrlimit(RLIMIT_FSIZE, &limit);
    uint64_t unit = (uint64_t)disk.f_bsize, left = disk.f_bavail * unit,
             spare = MIN(max_spare, disk.f_blocks * unit / 10);
    return MIN(left - MIN(left, spare), limit.rlim_cur - MIN(limit.rlim_cur, size));
}

bool new_file_open(struct new_file *file, int folder, const char *name, mode_t mode)
{
    *file = (struct new_file){.fd = -1, .folder = folder};
    if (strlen(name) >= sizeof file->name)
        return errno = ENAMETOOLONG, false;
    memcpy(file->name, name, strlen(name));
    /* A nameless file leaves nothing behind if we are killed, but naming it needs /proc. */
    if (!access("/proc/self/fd", X_OK))
        file->fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (file->fd < 0)
        file->fd = open_draft(folder, ".", mode, file->draft, sizeof file->draft);
    return file->fd >= 0;
}

bool new_file_commit(struct new_file *file)
{
    if (!file->draft[0]) {
        snprintf(file->draft, sizeof file->draft, ".heapinspect.%x.%llx", (unsigned)getpid(),
                 (unsigned long long)clock_nanos(CLOCK_REALTIME));
        if (linkat(AT_FDCWD, path_of_fd(file->fd).text, file->folder, file->draft,
                   AT_SYMLINK_FOLLOW))
            return false;
    }
    /* Network file systems report a full disk only when a descriptor is closed. */
    if (close(dup(file->fd)) || renameat(file->folder, file->draft, file->folder, file->name))
        return false;
    file->draft[0] = '\0';
    return true;
}

void new_file_close(struct new_file *file)
{
    int saved = errno;
    if (file->fd >= 0 && file->draft[0])
        unlinkat(file->folder, file->draft, 0);
    close_indirect(&file->fd);
    errno = saved;
}

void set_oom_score(int score)
{
    AUTO_FREE char *text = text_format("%d", score);
    AUTO_CLOSE int file = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (file >= 0)
        write_all(file, text, strlen(text));
}
