#include "target/last_copy.h"

#include <sys/mman.h>

#include "base/available_memory.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "base/text.h"

#define POLL_SECONDS 0.05
/* Passes over all pages take at most one part in this many of the time. */
enum { FULL_PASS_COST = 100 };
#define MIN_FULL_PASS_SECONDS 10.0
/* New pages are copied each time that the process is larger than ever by this much. */
enum { MIN_GROWTH = 1 << 20 };
/* Where the limit is ours too, nothing can be allocated at the kill. So a buffer for pages and a
 * ballast are set aside, each of at most one part in LIMIT_SHARE of the limit. */
enum { MAX_BUFFER_BYTES = 64 << 20, MAX_BALLAST_BYTES = 16 << 20, LIMIT_SHARE = 64 };
/* What the disk cannot take may use one part in this many of the memory that we have left. */
enum { MEMORY_SHARE = 2 };
/* A copy of at most this size goes to memory, which is faster, if it has that share. */
enum { SMALL_COPY_BYTES = 64 << 20 };
/* The search for touched pages gets this long, and the second where time is short. */
#define MAX_LISTING_SECONDS 10.0
#define MAX_HASTY_SECONDS 0.3
/* By then a kill with a reaper is over, and one without it has no need to hurry. */
#define MAX_TURN_SECONDS 2.0
/* The kernel's counters of a stopped process may be off by this much between two readings. */
enum { COUNTER_NOISE = 1 << 20 };

static size_t ballast_bytes(const struct last_copy *self)
{
    return MIN(MAX_BALLAST_BYTES, self->limit / LIMIT_SHARE);
}

void last_copy_drop_ballast(struct last_copy *copy)
{
    void *ballast = copy ? atomic_exchange(&copy->ballast, NULL) : NULL;
    if (ballast)
        munmap(ballast, ballast_bytes(copy));
}

static void set_memory_aside(struct last_copy *self)
{
    struct page_store *store = &self->pages.store;
    if (store->ready_pages || available_memory() > self->limit / 4)
        return;
    page_store_reserve(store, 0, MIN(MAX_BUFFER_BYTES, self->limit / LIMIT_SHARE), true);
    void *ballast = mmap(NULL, ballast_bytes(self), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (ballast == MAP_FAILED)
        return;
    mlock(ballast, ballast_bytes(self));
    madvise(ballast, ballast_bytes(self), MADV_DONTFORK);
    self->ballast = ballast;
}

/* Opens or refreshes the process. What was copied of another program is dropped. */
static bool refresh(struct last_copy *self, int reader)
{
    uint64_t image = self->process.image;
    if (!self->process.target.machine && !process_open_unread(&self->process, self->pid)) {
        process_close(&self->process);
        return false;
    }
    self->process.keeps_threads = true;
    self->process.reader = reader ? reader : self->process.reader;
    /* Ahead of the kill, a page may go to swap at any time after it was listed. */
    self->process.avoids_swap =
        reader ? self->order.is_oom && process_uses_swap(&self->process) : machine_has_swap();
    if (!process_refresh(&self->process, &self->why) || !self->process.image)
        return false;
    if (image != self->process.image) {
        memory_copy_free(&self->pages);
        self->has_copied_ahead = false;
    }
    return true;
}

static bool await(struct last_copy *self, sem_t *semaphore, double seconds)
{
    memory_copy_leave(&self->pages);
    bool has_it = semaphore_wait_for(semaphore, seconds);
    memory_copy_enter(&self->pages);
    return has_it;
}

/* Returns the bytes that the store's file has room for. */
static uint64_t open_file(struct last_copy *self, uint64_t needed)
{
    memory_copy_leave(&self->pages);
    uint64_t room = page_store_open_file(&self->pages.store, self->folder, needed);
    memory_copy_enter(&self->pages);
    return room;
}

/* Returns the bytes that the store has yet to find room for. */
static uint64_t bytes_to_store(const struct last_copy *self, uint64_t size)
{
    const struct page_store *store = &self->pages.store;
    return size - MIN(size, ((uint64_t)store->file_pages + store->buffer_pages) * PAGE);
}

static void pass_ahead(struct last_copy *self, enum pages_wanted wanted, uint64_t size)
{
    struct page_store *store = &self->pages.store;
    uint64_t needed = bytes_to_store(self, size);
    if (!refresh(self, 0) || open_file(self, needed) < needed || !store->max_file_pages)
        return;
    set_memory_aside(self);
    store->spares_cache = available_memory() < 2 * self->limit;
    memory_copy_discover(&self->pages, false, clock_seconds() + MAX_HASTY_SECONDS);
    self->has_copied_ahead = true;
    memory_copy_pass(&self->pages, (struct copy_pass){.wanted = wanted,
                                                      .is_cancelled = &self->must_stop_ahead,
                                                      .skips_swapped = true,
                                                      .is_serial = true});
}

static void copy_ahead(struct last_copy *self)
{
    uint64_t peak = 0;
    refresh(self, 0);
    for (double next_full = 0; !self->must_stop_ahead;) {
        double start = clock_seconds();
        uint64_t size = self->process.target.machine ? process_written_bytes(&self->process) : 0;
        if (start >= next_full) {
            pass_ahead(self, PAGES_ALL, size);
            next_full =
                start + MAX(MIN_FULL_PASS_SECONDS, (clock_seconds() - start) * FULL_PASS_COST);
            peak = MAX(peak, size);
        } else if (size >= peak + MIN_GROWTH) {
            pass_ahead(self, PAGES_NEW, size);
            peak = size;
        }
        await(self, &self->wake, POLL_SECONDS);
    }
}

static bool make_room(struct last_copy *self, uint64_t size)
{
    struct page_store *store = &self->pages.store;
    uint64_t needed = bytes_to_store(self, size + size / 16),
             memory = available_memory() / MEMORY_SHARE;
    bool is_small = store->fd < 0 && needed <= MIN(SMALL_COPY_BYTES, memory / 4);
    uint64_t disk = is_small ? 0 : open_file(self, needed);
    store->spares_cache = needed > 2 * memory;
    /* Mapped files add a little, and the disk may fill meanwhile. Untouched room costs nothing. */
    if (!page_store_reserve(store, MIN(memory, needed + SMALL_COPY_BYTES), 0, false))
        memory = 0;
    self->lacked_room = disk + memory < needed;
    return 2 * (needed - MIN(needed, disk + memory)) < size ||
           fail(&self->why,
                "a copy of its %s fits neither on a disk nor in our memory; give -d a folder with "
                "room, which must not be a tmpfs",
                human_bytes((double)size).text);
}

static bool has_shrunk(const struct last_copy *self, uint64_t size)
{
    return !process_has_same_image(&self->process) ||
           process_written_bytes(&self->process) + COUNTER_NOISE < size;
}

static bool was_gone(struct last_copy *self)
{
    return fail(&self->why, "the kernel took its memory back before it could be copied");
}

/* A page that the reaper has taken looks untouched, so all pages are listed before any is read. */
static bool copy_at_death(struct last_copy *self)
{
    const struct last_order *order = &self->order;
    struct memory_copy *pages = &self->pages;
    if (!refresh(self, order->reader) || !process_has_same_image(&self->process))
        return was_gone(self);
    uint64_t size = process_written_bytes(&self->process);
    if (!make_room(self, size))
        return false;
    memory_copy_begin_instant(pages);
    /* Without the kernel's search, a huge reservation could take all of the two seconds. */
    bool is_whole = memory_copy_discover(
        pages, false, clock_seconds() + (order->is_oom ? MAX_HASTY_SECONDS : MAX_LISTING_SECONDS));
    if (!is_whole)
        memory_copy_discover(pages, true, order->deadline);
    uint64_t listed = memory_copy_list(pages, false);
    self->was_reaped = has_shrunk(self, size);
    pages->may_lack_listings = self->was_reaped || (!is_whole && listed + COUNTER_NOISE < size);
    memory_copy_add_files(pages);
    struct copy_pass pass = {.kind = PASS_HELD,
                             .within = &order->first,
                             .deadline = order->deadline,
                             .is_cancelled = &self->is_cancelled,
                             .keeps_listing = true,
                             .skips_swapped = order->is_oom,
                             .is_serial = true};
    memory_copy_pass(pages, pass);
    /* The reaper puts the written pages of a file back as the file has them. */
    if (has_shrunk(self, size))
        return was_gone(self);
    if (!self->has_turn)
        self->has_turn = await(self, order->turn, MAX_TURN_SECONDS);
    pass.within = NULL;
    pass.is_serial = pages->store.ready_pages;
    for (int step = self->has_copied_ahead ? 0 : 1; step < 2; step++) {
        pass.wanted = step ? PAGES_ALL : PAGES_BUSY;
        self->was_reaped |= memory_copy_pass(pages, pass).is_cut;
    }
    self->was_reaped |= has_shrunk(self, size);
    return true;
}

static void *run(void *context)
{
    struct last_copy *self = context;
    memory_copy_enter(&self->pages);
    if (self->limit)
        copy_ahead(self);
    while (!self->is_ordered && !self->is_cancelled)
        await(self, &self->wake, 1);
    self->is_usable = self->is_cancelled ? was_gone(self) : copy_at_death(self);
    memory_copy_leave(&self->pages);
    self->pages.reading = NULL;
    if (!self->is_usable)
        memory_copy_free(&self->pages);
    if (self->is_ordered && self->has_turn)
        sem_post(self->order.turn);
    self->is_done = true;
    return NULL;
}

struct last_copy *last_copy_start(int pid, int folder, uint64_t limit)
{
    struct last_copy *self = alloc_zeroed(1, sizeof *self);
    self->pid = pid;
    self->folder = folder;
    self->limit = limit;
    memory_copy_init(&self->pages, &self->process);
    pthread_rwlock_init(&self->reading, NULL);
    self->pages.reading = &self->reading;
    sem_init(&self->wake, 0, 0);
    if (!thread_start(&self->thread, run, self))
        return self;
    alloc_free(self);
    return NULL;
}

void last_copy_order(struct last_copy *copy, struct last_order order)
{
    copy->order = order;
    copy->has_turn = !sem_trywait(order.turn);
    copy->is_ordered = copy->must_stop_ahead = true;
    sem_post(&copy->wake);
}

void last_copy_cancel(struct last_copy *copy)
{
    copy->is_cancelled = copy->must_stop_ahead = true;
    sem_post(&copy->wake);
}

bool last_copy_lock_out(struct last_copy *copy)
{
    return !pthread_rwlock_trywrlock(&copy->reading);
}

void last_copy_readmit(struct last_copy *copy)
{
    pthread_rwlock_unlock(&copy->reading);
}

void last_copy_join(struct last_copy *copy)
{
    if (!copy->is_joined)
        pthread_join(copy->thread, NULL);
    copy->is_joined = true;
}

void last_copy_free(struct last_copy **copy)
{
    struct last_copy *self = *copy;
    if (!self)
        return;
    last_copy_cancel(self);
    last_copy_join(self);
    last_copy_drop_ballast(self);
    memory_copy_free(&self->pages);
    process_close(&self->process);
    vec_free(&self->order.first);
    sem_destroy(&self->wake);
    pthread_rwlock_destroy(&self->reading);
    alloc_free(self);
    *copy = NULL;
}
