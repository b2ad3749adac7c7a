/* Reads the pages of a copy, and stores those that differ. */
#include "base/bits.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "target/memory_copy.h"

enum {
    BATCH_PAGES = 64, /* They are still in the processor's cache when they are hashed. */
    /* After this many pages of a group have failed, the rest is taken to be gone as well. */
    MAX_FAILURES = 8,
    /* This bounds the memory for the later versions, to 64 MiB. */
    MAX_LATER_WORDS = 1 << 22,
};

struct passing {
    struct memory_copy *copy;
    struct copy_pass pass;
    struct page_group *const *groups; /* in the order of the pass */
    int pagemap;
    uint64_t total;
    atomic_uint_least64_t read, changed;
    atomic_bool is_cut;
    word_vec later_words[MAX_WORKERS];
};

static bool is_over(struct passing *self)
{
    const struct copy_pass *pass = &self->pass;
    if ((pass->deadline > 0 && clock_seconds() > pass->deadline) ||
        (pass->is_cancelled && *pass->is_cancelled))
        self->is_cut = true;
    return self->is_cut;
}

static bool is_full(const struct page_group *group)
{
    uint64_t all = UINT64_MAX;
    for (size_t word = 0; word < GROUP_WORDS; word++)
        all &= group->listed[word];
    return all == UINT64_MAX;
}

static void renew_listing(struct passing *self, struct page_group *group)
{
    const struct copy_pass *pass = &self->pass;
    bool is_of_instant = pass->kind != PASS_RUNNING && group->is_listed_currently;
    /* A page that was dropped reads as zeros, so only a pass over all must find those. */
    if (pass->keeps_listing || is_of_instant || (pass->wanted != PAGES_ALL && is_full(group)))
        return;
    memory_copy_enter(self->copy);
    copy_list_group(self->copy, self->pagemap, group, pass->kind == PASS_CHECK);
    memory_copy_leave(self->copy);
    group->is_listed_currently |= pass->kind == PASS_HELD;
}

static bool is_wanted(const struct passing *self, const struct page_group *group, size_t index)
{
    switch (self->pass.wanted) {
    case PAGES_NEW:
        return !group->hashes[index];
    case PAGES_BUSIEST:
        return !group->hashes[index] || group->changes[index] > 1;
    case PAGES_BUSY:
        return !group->hashes[index] || group->changes[index];
    default:
        return true;
    }
}

/* Keeps the words of the new version that may be pointers, and that the stored one lacks. */
static void keep_later_words(struct passing *self, const struct page_group *group,
                             struct page_version page, word_vec *words)
{
    uint64_t old[PAGE / WORD], now[PAGE / WORD],
        address = group->address + (uint64_t)page.index * PAGE;
    if (words->len > MAX_LATER_WORDS / MAX_WORKERS ||
        !page_store_read(&self->copy->store, group, address, old, PAGE))
        return;
    memcpy(now, page.bytes, PAGE);
    for (size_t i = 0; i < COUNT_OF(old); i++)
        if (old[i] != now[i] && page_store_find(&self->copy->store, now[i]))
            vec_push(words, {address + WORD * i, now[i]});
}

static void take_pages(struct passing *self, struct page_group *group, const uint32_t *indexes,
                       size_t count, const uint8_t *bytes, size_t worker)
{
    struct page_version changed[BATCH_PAGES];
    size_t changes = 0;
    enum pass_kind kind = self->pass.kind;
    for (size_t i = 0; i < count; i++) {
        struct page_version page = {indexes[i], page_hash(bytes + i * PAGE), bytes + i * PAGE};
        uint64_t before = group->hashes[page.index];
        if (page.hash == before && kind == PASS_HELD)
            bits_add(group->current, page.index);
        if (page.hash == before)
            continue;
        /* From the roots on, the version before the pause leads where the program was about to go.
         */
        if (kind != PASS_CHECK || !before)
            changed[changes++] = page;
        group->activity += before != 0;
        if ((before || kind != PASS_RUNNING) && group->changes[page.index] < UINT8_MAX)
            group->changes[page.index]++;
        if (kind == PASS_CHECK) {
            bits_add(group->uncertain, page.index);
            keep_later_words(self, group, page, &self->later_words[worker]);
        }
    }
    page_store_put(&self->copy->store, group, changed, changes, kind == PASS_HELD);
    for (size_t i = 0; kind == PASS_HELD && i < changes; i++)
        if (group->hashes[changed[i].index] == changed[i].hash)
            bits_add(group->current, changed[i].index);
    self->read += count * PAGE;
    self->changed += changes * PAGE;
}

/* Returns how many of the pages it has dealt with. The last of those could not be read if
 * `*failures` has risen. */
static size_t read_batch(struct passing *self, struct page_group *group, const uint32_t *indexes,
                         size_t count, size_t worker, unsigned *failures)
{
    uint8_t bytes[BATCH_PAGES * PAGE];
    struct iovec remote[BATCH_PAGES];
    size_t runs = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && indexes[i] == indexes[i - 1] + 1)
            remote[runs - 1].iov_len += PAGE;
        else
            remote[runs++] = (struct iovec){
                (void *)(uintptr_t)(group->address + (uint64_t)indexes[i] * PAGE), PAGE};
    }
    memory_copy_enter(self->copy);
    size_t got =
        process_read(self->copy->process, (struct iovec){bytes, count * PAGE}, remote, runs) / PAGE;
    memory_copy_leave(self->copy);
    take_pages(self, group, indexes, got, bytes, worker);
    *failures += got < count;
    if (got < count && self->pass.kind == PASS_CHECK)
        bits_add(group->uncertain, indexes[got]);
    return MIN(got + 1, count);
}

static void pass_group(void *context, size_t number, size_t worker)
{
    struct passing *self = context;
    const struct copy_pass *pass = &self->pass;
    struct page_group *group = self->groups[number];
    uint64_t mask[GROUP_WORDS], any = 0;
    memset(mask, 0xff, sizeof mask);
    if (pass->within)
        group_mask_of(group, pass->within, mask);
    for (size_t word = 0; word < GROUP_WORDS; word++)
        any |= mask[word];
    if (!any || (pass->wanted >= PAGES_BUSIEST && !group->activity) || is_over(self))
        return;
    renew_listing(self, group);
    uint32_t indexes[GROUP_PAGES];
    size_t count = 0;
    for (size_t word = 0; word < GROUP_WORDS; word++) {
        uint64_t bits = mask[word] & group->listed[word] &
                        ~(pass->kind == PASS_RUNNING ? 0 : group->current[word]) &
                        ~(pass->skips_swapped ? group->swapped[word] : 0);
        for (; bits; bits &= bits - 1) {
            indexes[count] = (uint32_t)(64 * word) + (uint32_t)__builtin_ctzll(bits);
            count += is_wanted(self, group, indexes[count]);
        }
    }
    unsigned failures = 0;
    size_t done = 0;
    while (done < count && failures < MAX_FAILURES && !is_over(self))
        done += read_batch(self, group, indexes + done, MIN(count - done, BATCH_PAGES), worker,
                           &failures);
    for (; done < count && pass->kind == PASS_CHECK; done++)
        bits_add(group->uncertain, indexes[done]);
    if (!worker && pass->progress)
        pass->progress(pass->kind == PASS_CHECK ? "checking the copy" : "copying the process",
                       self->read, self->total);
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct word_at *)left)->address,
                   ((const struct word_at *)right)->address);
}

static int by_activity(const void *left, const void *right)
{
    return COMPARE((*(struct page_group *const *)right)->activity,
                   (*(struct page_group *const *)left)->activity);
}

struct pass_result memory_copy_pass(struct memory_copy *copy, struct copy_pass pass)
{
    AUTO_CLOSE int pagemap =
        pass.keeps_listing ? -1 : process_open_file(copy->process, FILE_PAGEMAP);
    struct passing self = {.copy = copy, .pass = pass, .pagemap = pagemap};
    AUTO_VEC VEC(struct page_group *) busiest_first = {0};
    if (pass.wanted >= PAGES_BUSIEST && !pass.is_serial) {
        vec_append(&busiest_first, copy->store.groups.at, copy->store.groups.len);
        vec_sort(&busiest_first, by_activity);
    }
    self.groups = busiest_first.len ? busiest_first.at : copy->store.groups.at;
    self.total = pass.progress ? memory_copy_tally(copy).listed : 0;
    memory_copy_leave(copy);
    if (pass.is_serial)
        for (size_t i = 0; i < copy->store.groups.len; i++)
            pass_group(&self, i, 0);
    else
        parallel_for(copy->store.groups.len, pass_group, &self);
    memory_copy_enter(copy);
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        if (pass.later_words)
            vec_append(pass.later_words, self.later_words[i].at, self.later_words[i].len);
        vec_free(&self.later_words[i]);
    }
    if (pass.later_words)
        vec_sort(pass.later_words, by_address);
    memory_copy_drop_cache(copy);
    return (struct pass_result){self.read, self.changed, self.is_cut};
}

void memory_copy_begin_instant(struct memory_copy *copy)
{
    vec_each (group, &copy->store.groups) {
        memset((*group)->current, 0, sizeof(*group)->current);
        memset((*group)->uncertain, 0, sizeof(*group)->uncertain);
        (*group)->is_listed_currently = false;
    }
}
