#include "target/core_file.h"

#include <errno.h>
#include <lz4.h>

#include "base/files.h"
#include "base/units.h"

/* ACCELERATION is LZ4's trade of size for speed. One search for the end of a hole looks at no more
 * than MAX_HOLE_BLOCKS blocks. */
enum { BLOCK = CORE_FILE_BLOCK, ACCELERATION = 8, MAX_HOLE_BLOCKS = 4096 };

static uint64_t start_of(const struct core_file *file, uint64_t block)
{
    return block ? vec_at(&file->ends, block - 1) : 0;
}

/* A block that packing would not shrink is stored as it is. */
static bool read_block(const struct core_file *file, uint64_t block, uint8_t *out, size_t into,
                       size_t size)
{
    char packed[BLOCK], plain[BLOCK];
    uint64_t start = start_of(file, block), stored = vec_at(&file->ends, block) - start;
    if (!stored)
        return memset(out, 0, size);
    if (stored == MIN(BLOCK, file->size - block * BLOCK))
        return read_all_at(file->fd, out, size, start + into);
    if (!read_all_at(file->fd, packed, stored, start) ||
        LZ4_decompress_safe_partial(packed, plain, (int)stored, (int)(into + size), BLOCK) <
            (int)(into + size))
        return false;
    return memcpy(out, plain + into, size);
}

bool core_file_read(const struct core_file *file, void *buffer, size_t size, uint64_t offset)
{
    errno = ENODATA; /* stays if the file has shrunk */
    if (!file->is_packed)
        return read_all_at(file->fd, buffer, size, offset);
    if (offset > file->size || size > file->size - offset)
        return false;
    for (size_t done = 0, step; done < size; done += step, offset += step) {
        step = MIN(size - done, BLOCK - offset % BLOCK);
        if (!read_block(file, offset / BLOCK, (uint8_t *)buffer + done, offset % BLOCK, step))
            return false;
    }
    return true;
}

uint64_t core_file_end_of_hole(const struct core_file *file, uint64_t offset)
{
    if (!file->is_packed) {
        off_t data = lseek(file->fd, (off_t)offset, SEEK_DATA);
        return data >= 0 ? (uint64_t)data : errno == ENXIO ? UINT64_MAX : offset;
    }
    uint64_t block = offset / BLOCK, last = MIN(file->ends.len, block + MAX_HOLE_BLOCKS);
    while (block < last && file->ends.at[block] == start_of(file, block))
        block++;
    return MAX(block * BLOCK, offset);
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

static bool write_at(int fd, const uint8_t *bytes, size_t size, uint64_t offset)
{
    return !size || (lseek(fd, (off_t)offset, SEEK_SET) >= 0 && write_all(fd, bytes, size));
}

static bool append_sparse(const struct core_file *file, struct bytes run)
{
    size_t pending = 0;
    for (size_t at = 0; at < run.len; at += PAGE) {
        if (!is_zero(run.at + at, MIN(PAGE, run.len - at)))
            continue;
        if (!write_at(file->fd, run.at + pending, at - pending, file->size + pending))
            return false;
        pending = MIN(at + PAGE, run.len);
    }
    return write_at(file->fd, run.at + pending, run.len - pending, file->size + pending) &&
           !ftruncate(file->fd, (off_t)(file->size + run.len));
}

static bool append_packed(struct core_file *file, struct bytes run)
{
    uint8_t packed[2 * BLOCK];
    uint64_t end = start_of(file, file->ends.len);
    size_t pending = 0;
    for (size_t at = 0; at < run.len; at += BLOCK) {
        int size = (int)MIN(BLOCK, run.len - at), stored = 0;
        if (!is_zero(run.at + at, (size_t)size) &&
            !(stored = LZ4_compress_fast((const char *)run.at + at, (char *)packed + pending, size,
                                         size - 1, ACCELERATION)))
            memcpy(packed + pending, run.at + at, (size_t)(stored = size));
        pending += (size_t)stored;
        vec_push(&file->ends, end += (uint64_t)stored);
        if (pending < BLOCK && at + BLOCK < run.len)
            continue;
        if (!write_at(file->fd, packed, pending, end - pending))
            return false;
        pending = 0;
    }
    return true;
}

bool core_file_append(struct core_file *file, struct bytes run)
{
    if (!(file->is_packed ? append_packed(file, run) : append_sparse(file, run)))
        return false;
    file->size += run.len;
    return true;
}

struct core_file core_file_copy(const struct core_file *file)
{
    struct core_file copy = {dup(file->fd), file->size, file->is_packed, {0}};
    vec_append(&copy.ends, file->ends.at, file->ends.len);
    return copy;
}

void core_file_close(struct core_file *file)
{
    close_indirect(&file->fd);
    vec_free(&file->ends);
}
