#include "target/memory_copy.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "base/text.h"

/* ENTRIES of the pagemap are read at once. One task of memory_copy_reserve() touches TOUCH_STEP
 * bytes. */
enum { ENTRIES = 8192, PIECE_BYTES = 1 << 20, PIECES_IN_DRY_RUN = 32, TOUCH_STEP = 32 << 20 };
/* Bits of an entry of /proc/PID/pagemap. */
#define PRESENT (1ULL << 63)
#define SWAPPED (1ULL << 62)
#define SHARED (1ULL << 61) /* with a file, or with other processes */
#define GUARD (1ULL << 58)

static bool is_shared_memory(const struct mapping *mapping)
{
    return !mapping_is_file(mapping) || mapping_is_shared_memory(mapping);
}

static bool is_the_kernels(const struct mapping *mapping)
{
    return starts_with(mapping->path, "[v");
}

/* Returns whether the mapping's unwritten pages have contents, from a file or from the kernel, and
 * are not simply zeros. */
static bool has_backing(const struct mapping *mapping)
{
    return is_the_kernels(mapping) || !is_shared_memory(mapping);
}

static const struct memory_copy_piece *piece_around(const struct memory_copy *memory_copy,
                                                    uint64_t address, uint64_t *end)
{
    size_t rank = vec_rank(&memory_copy->pieces, range.start, address);
    const struct memory_copy_piece *piece = rank ? &memory_copy->pieces.at[rank - 1] : NULL;
    if (piece && range_has(piece->range, address)) {
        *end = piece->range.end;
        return piece;
    }
    *end = rank < memory_copy->pieces.len ? vec_at(&memory_copy->pieces, rank).range.start
                                          : ADDRESS_LIMIT;
    return NULL;
}

static bool read_copy(void *self, uint64_t address, void *buffer, size_t size)
{
    const struct memory_copy *memory_copy = self;
    const struct target *target = &memory_copy->process->target;
    uint8_t *out = buffer;
    for (uint64_t step, end; size; address += step, out += step, size -= step) {
        const struct memory_copy_piece *piece = piece_around(memory_copy, address, &end);
        const struct mapping *mapping = piece ? NULL : mappings_find(&target->mappings, address);
        step = MIN(size, (mapping ? MIN(end, mapping->range.end) : end) - address);
        const struct shared_file *file =
            piece ? NULL : shared_files_find(&memory_copy->shared, address);
        if (piece && address + step <= piece->range.start + piece->copied)
            memcpy(out, memory_copy->bytes + piece->offset + (address - piece->range.start), step);
        else if (file && file->fd >= 0 && shared_file_read(file, address, out, step))
            continue;
        else if (mapping && !has_backing(mapping) && !memory_copy->is_open)
            memset(out, 0, step);
        else if (!step || !(mapping || memory_copy->is_open) ||
                 !memory_read(&target->memory, address, out, step))
            return false;
    }
    return true;
}

/* A page that was never written holds no address of the heap's, so a scan may take it for zeros. */
static struct region region_at(void *self, uint64_t address)
{
    const struct memory_copy *memory_copy = self;
    uint64_t end;
    if (piece_around(memory_copy, address, &end))
        return (struct region){CONTENT_DATA, end};
    const struct shared_file *file = shared_files_find(&memory_copy->shared, address);
    size_t next = vec_rank(&memory_copy->shared, range.start, address);
    struct region region = {CONTENT_ZEROS, next < memory_copy->shared.len
                                               ? memory_copy->shared.at[next].range.start
                                               : ADDRESS_LIMIT};
    region = file ? shared_file_region(file, address) : region;
    return (struct region){region.content, MIN(region.end, end)};
}

void memory_copy_init(struct memory_copy *memory_copy, const struct process *process)
{
    *memory_copy = (struct memory_copy){
        .memory = {.read = read_copy, .region_at = region_at, .self = memory_copy},
        .process = process};
}

void memory_copy_free(struct memory_copy *memory_copy)
{
    if (memory_copy->bytes)
        munmap(memory_copy->bytes, memory_copy->room);
    vec_free(&memory_copy->pieces);
    shared_files_close(&memory_copy->shared);
    memory_copy->bytes = NULL;
    memory_copy->room = memory_copy->size = 0;
}

static void add_page(struct memory_copy *memory_copy, struct range page, bool is_of_a_file)
{
    struct memory_copy_piece *last =
        memory_copy->pieces.len ? vec_last(&memory_copy->pieces) : NULL;
    if (last && last->range.end == page.start && page.end - last->range.start <= PIECE_BYTES &&
        last->is_of_a_file == is_of_a_file)
        last->range.end = page.end;
    else if (!last || last->range.end <= page.start)
        vec_push(&memory_copy->pieces, {page, memory_copy->size, 0, is_of_a_file});
    else
        return;
    memory_copy->size += page.end - page.start;
}

static bool plan_range(struct memory_copy *memory_copy, int pagemap, const struct mapping *mapping,
                       struct range range, bool is_data, double deadline)
{
    uint64_t entries[ENTRIES], page_size = memory_copy->process->target.page_size;
    const struct shared_file *file = shared_files_find(&memory_copy->shared, mapping->range.start);
    uint64_t unwanted = GUARD | (is_shared_memory(mapping) || (file && file->fd >= 0) ? 0 : SHARED),
             end = align_up(range.end, page_size) / page_size;
    for (uint64_t page = range.start / page_size; page < end; page += ENTRIES) {
        size_t count = MIN(ENTRIES, end - page);
        bool is_known =
            read_all_at(pagemap, entries, count * sizeof *entries, page * sizeof *entries);
        for (size_t i = 0; i < count; i++)
            if (is_known ? (entries[i] & (PRESENT | SWAPPED)) && !(entries[i] & unwanted)
                         : mapping->access & MAY_WRITE)
                add_page(memory_copy,
                         (struct range){(page + i) * page_size, (page + i + 1) * page_size},
                         is_data);
        if (clock_seconds() > deadline)
            return false;
    }
    return true;
}

bool memory_copy_plan(struct memory_copy *memory_copy, const range_vec *only, double deadline)
{
    AUTO_CLOSE int pagemap = process_open_file(memory_copy->process, FILE_PAGEMAP);
    const range_vec all = {&(struct range){0, ADDRESS_LIMIT}, 1, 1}, *wanted = only ? only : &all;
    uint64_t end_of_file = 0;
    memory_copy->pieces.len = memory_copy->size = 0;
    vec_each (mapping, &memory_copy->process->target.mappings.list) {
        struct range range = mapping->range;
        bool is_data = mapping_is_file(mapping) || range.start == end_of_file; /* as a .bss does */
        end_of_file = mapping_is_file(mapping) ? range.end : 0;
        if (!(mapping->access & MAY_READ) || is_the_kernels(mapping) ||
            (has_backing(mapping) && mapping->access == (MAY_READ | MAY_EXECUTE)))
            continue;
        size_t rank = vec_rank(wanted, start, range.start);
        for (size_t i = rank - (rank > 0); i < wanted->len && wanted->at[i].start < range.end;
             i++) {
            struct range part = {MAX(range.start, wanted->at[i].start),
                                 MIN(range.end, wanted->at[i].end)};
            if (part.start < part.end &&
                !plan_range(memory_copy, pagemap, mapping, part, is_data, deadline))
                return false;
        }
    }
    return true;
}

static void touch_part(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct memory_copy *memory_copy = context;
    for (uint64_t at = index * TOUCH_STEP; at < MIN((index + 1) * TOUCH_STEP, memory_copy->room);
         at += 4096)
        memory_copy->bytes[at] = 0;
}

bool memory_copy_reserve(struct memory_copy *memory_copy, uint64_t size, bool touch)
{
    size = align_up(size + 1, PIECE_BYTES);
    if (size > memory_copy->room) {
        void *bytes =
            memory_copy->bytes
                ? mremap(memory_copy->bytes, memory_copy->room, size, MREMAP_MAYMOVE)
                : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (bytes == MAP_FAILED)
            return false;
        madvise(bytes, size, MADV_HUGEPAGE);
        memory_copy->bytes = bytes;
        memory_copy->room = size;
    }
    if (touch)
        parallel_for((memory_copy->room + TOUCH_STEP - 1) / TOUCH_STEP, touch_part, memory_copy);
    return true;
}

struct copying {
    struct memory_copy *memory_copy;
    double deadline;
    progress_function *progress;
    bool takes_files;
    size_t stride; /* in a dry run, the distance between the sampled pieces */
    atomic_uint_least64_t done;
    atomic_bool is_late;
};

static uint64_t fetch(const struct memory_copy *memory_copy, struct range range, uint64_t offset)
{
    struct iovec remote = {(void *)(uintptr_t)range.start, range.end - range.start};
    return process_read(memory_copy->process,
                        (struct iovec){memory_copy->bytes + offset, remote.iov_len}, &remote, 1);
}

static void dry_run_piece(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct copying *copying = context;
    fetch(copying->memory_copy, copying->memory_copy->pieces.at[index * copying->stride].range,
          index * PIECE_BYTES);
}

double memory_copy_dry_run(struct memory_copy *memory_copy)
{
    size_t count = MIN(memory_copy->pieces.len, PIECES_IN_DRY_RUN);
    if (!count || !memory_copy_reserve(memory_copy, count * PIECE_BYTES, true))
        return 0;
    /* Each piece costs a call, and each byte its share, so an even sample scales by its count. */
    struct copying copying = {.memory_copy = memory_copy,
                              .stride = memory_copy->pieces.len / count};
    double start = clock_seconds();
    parallel_for(count, dry_run_piece, &copying);
    return (clock_seconds() - start) * (double)memory_copy->pieces.len / (double)count;
}

static void copy_piece(void *context, size_t index, size_t worker)
{
    struct copying *copying = context;
    struct memory_copy_piece *piece = &copying->memory_copy->pieces.at[index];
    if (piece->is_of_a_file != copying->takes_files || copying->is_late)
        return;
    piece->copied = fetch(copying->memory_copy, piece->range, piece->offset);
    copying->done += piece->copied;
    if (clock_seconds() > copying->deadline)
        copying->is_late = true;
    if (!worker && copying->progress)
        copying->progress("copying the process", copying->done, copying->memory_copy->size);
}

bool memory_copy_fill(struct memory_copy *memory_copy, double deadline, progress_function *progress)
{
    struct copying copying = {.memory_copy = memory_copy,
                              .deadline = deadline,
                              .progress = progress,
                              .takes_files = true};
    if (!memory_copy_reserve(memory_copy, memory_copy->size, false))
        return false;
    parallel_for(memory_copy->pieces.len, copy_piece, &copying);
    copying.takes_files = false;
    parallel_for(memory_copy->pieces.len, copy_piece, &copying);
    return !copying.is_late;
}
