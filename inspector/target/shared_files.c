#include "target/shared_files.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/sort.h"
#include "base/text.h"

/* The limits bound our descriptors and the time of a scan. BLOCK_BYTES is the unit of st_blocks. */
enum { MAX_FILES = 256, BLOCK_BYTES = 512 };
#define MAX_STORED_BYTES (1ULL << 30)

/* Only a privileged reader may open /proc/PID/map_files. Others go through one of the process's
 * descriptors, or through the file's path. */
static int open_file(const struct process *process, const struct descriptors *descriptors,
                     const struct mapping *mapping)
{
    AUTO_FREE char *by_range = text_format("/proc/%d/map_files/%llx-%llx", process->reader,
                                           (unsigned long long)mapping->range.start,
                                           (unsigned long long)mapping->range.end);
    int fd = open_regular(AT_FDCWD, by_range);
    if (fd >= 0 || errno == EINVAL)
        return fd;
    uint32_t number = map_get(&descriptors->of_inode, mapping->inode);
    AUTO_FREE char *path = number != NONE
                               ? text_format("/proc/%d/fd/%u", process->reader, number)
                               : text_format("/proc/%d/root%s", process->reader, mapping->path);
    if (mapping->deleted && number == NONE)
        return -1;
    struct stat status;
    fd = open_regular(AT_FDCWD, path);
    if (fd >= 0 && (fstat(fd, &status) || status.st_ino != mapping->inode)) {
        close_indirect(&fd);
        errno = ENOENT;
    }
    return fd;
}

void shared_files_open(shared_file_vec *files, const struct process *process,
                       const struct descriptors *descriptors)
{
    shared_files_close(files);
    uint64_t bytes_left = MAX_STORED_BYTES;
    size_t opened = 0;
    vec_each (mapping, &process->target.mappings.list) {
        if (!mapping->is_shared || !(mapping->access & MAY_WRITE))
            continue;
        errno = 0;
        int fd = opened < MAX_FILES ? open_file(process, descriptors, mapping) : -1;
        bool is_device = fd < 0 && errno == EINVAL;
        struct stat status;
        uint64_t stored = fd < 0 || fstat(fd, &status)
                              ? UINT64_MAX
                              : MIN((uint64_t)status.st_blocks * BLOCK_BYTES,
                                    mapping->range.end - mapping->range.start);
        if (stored > bytes_left)
            close_indirect(&fd);
        bytes_left -= fd < 0 ? 0 : stored;
        opened += fd >= 0;
        vec_push(files, {mapping->range, mapping->offset, fd, is_device});
    }
}

void shared_files_close(shared_file_vec *files)
{
    vec_each (file, files)
        close_indirect(&file->fd);
    vec_free(files);
}

const struct shared_file *shared_files_find(const shared_file_vec *files, uint64_t address)
{
    size_t rank = vec_rank(files, range.start, address);
    return rank && range_has(files->at[rank - 1].range, address) ? &files->at[rank - 1] : NULL;
}

struct region shared_file_region(const struct shared_file *file, uint64_t address)
{
    if (file->fd < 0)
        return (struct region){file->is_device ? CONTENT_ZEROS : CONTENT_ABSENT, file->range.end};
    off_t here = (off_t)(file->offset + (address - file->range.start)),
          data = lseek(file->fd, here, SEEK_DATA);
    if (data < 0)
        return (struct region){errno == ENXIO ? CONTENT_ZEROS : CONTENT_ABSENT, file->range.end};
    off_t end = data > here ? data : lseek(file->fd, here, SEEK_HOLE);
    return (struct region){data > here ? CONTENT_ZEROS : CONTENT_DATA,
                           end > here ? MIN(address + (uint64_t)(end - here), file->range.end)
                                      : file->range.end};
}

bool shared_file_read(const struct shared_file *file, uint64_t address, void *buffer, size_t size)
{
    /* The last page of a mapping goes on with zeros where its file ends. */
    memset(buffer, 0, size);
    errno = 0;
    return read_all_at(file->fd, buffer, size, file->offset + (address - file->range.start)) ||
           !errno;
}
