#include "base/spill.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/available_memory.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"

struct spilled {
    void *at; /* null for an unused entry */
    size_t size;
    int fd;
};

/* A graph has a few dozen large arrays at a time. */
enum { MAX_SPILLED = 512 };

static struct spilled blocks[MAX_SPILLED];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_on;
static uint64_t memory_at_start;
static void (*tell_user)(const char *text);

/* The lock must be held. A null block finds an unused entry. */
static struct spilled *find(const void *block)
{
    for (struct spilled *each = blocks; each < blocks + MAX_SPILLED; each++)
        if (each->at == block)
            return each;
    return NULL;
}

static bool has_block(const void *block)
{
    if (!block || (uintptr_t)block % PAGE)
        return false;
    pthread_mutex_lock(&lock);
    bool is_found = find(block);
    pthread_mutex_unlock(&lock);
    return is_found;
}

/* The disk is taken at once, since a write to the mapping could not report that it is full. */
static bool resize_file(struct spilled *block, size_t size)
{
    if (size > block->size &&
        (size - block->size > disk_room(block->fd, block->size) ||
         posix_fallocate(block->fd, (off_t)block->size, (off_t)(size - block->size))))
        return false;
    void *at = block->at ? mremap(block->at, block->size, size, MREMAP_MAYMOVE)
                         : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, block->fd, 0);
    if (at == MAP_FAILED)
        return false;
    /* A file that stays too long only takes room. */
    (void)!ftruncate(block->fd, (off_t)size);
    *block = (struct spilled){at, size, block->fd};
    return true;
}

static void *resize_block(void *block, size_t size)
{
    pthread_mutex_lock(&lock);
    struct spilled *entry = find(block);
    if (entry && !block)
        *entry = (struct spilled){.fd = open_temporary(&(struct error){0})};
    void *resized = entry && resize_file(entry, size) ? entry->at : NULL;
    if (entry && !entry->at)
        close_indirect(&entry->fd);
    pthread_mutex_unlock(&lock);
    return resized;
}

static void release_block(void *block)
{
    pthread_mutex_lock(&lock);
    struct spilled *entry = find(block);
    munmap(entry->at, entry->size);
    close_indirect(&entry->fd);
    entry->at = NULL;
    pthread_mutex_unlock(&lock);
}

/* Half of the memory is left to small blocks, and to the pages of the files. */
static bool spares_memory(size_t size)
{
    return available_memory() >= size + memory_at_start / 2;
}

void spill_allow(void (*announce)(const char *text))
{
    tell_user = announce;
}

static uint64_t room_on_disk(void)
{
    AUTO_CLOSE int fd = open_temporary(&(struct error){0});
    return disk_room(fd, 0);
}

bool spill_start(uint64_t size, const char *reason, struct error *error)
{
    if (!tell_user)
        return fail(error, "use a larger machine");
    if (size > available_address_space())
        return fail(error, "raise the limit with ulimit -v");
    uint64_t room = room_on_disk();
    if (size > room)
        return fail(error,
                    "temporary files of about %s would do, but have only %s of disk; set TMPDIR "
                    "to a folder on a disk with room",
                    human_bytes((double)size).text, human_bytes((double)room).text);
    AUTO_FREE char *text =
        text_format("%s, so it goes into temporary files, which take about %s of disk; set TMPDIR "
                    "to choose the disk",
                    reason, human_bytes((double)size).text);
    tell_user(text);
    static const struct block_files files = {spill_is_on, spares_memory, has_block, resize_block,
                                             release_block};
    alloc_use_files(&files);
    memory_at_start = is_on ? memory_at_start : available_memory();
    is_on = true;
    return true;
}

void spill_stop(void)
{
    is_on = false;
}

bool spill_is_on(void)
{
    return is_on;
}

uint64_t spill_room(void)
{
    return is_on ? room_on_disk() : available_memory();
}
