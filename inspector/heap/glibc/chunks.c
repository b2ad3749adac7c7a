#include "heap/glibc/chunks.h"

#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"

enum {
    WINDOW_BYTES = 32 << 10, /* read at once, to save a call for each small chunk */
    FENCEPOST_SIZE = 16,     /* a header alone, which is less than any real chunk */
    CHUNKS_THAT_PROVE =
        32 /* more consistent headers in a row than a program's data would imitate */
};

/* In a torn copy, a longer row would seldom lie on pages of one instant. */
enum { CHUNKS_IN_TORN_COPY = 3 };

/* The start of a struct malloc_chunk. */
struct header {
    uint64_t prev_size; /* valid only if the previous chunk is free */
    uint64_t word;      /* mchunk_size: the size, with PREV_INUSE, IS_MMAPPED and NON_MAIN_ARENA */
};

struct reader {
    const struct memory *memory;
    struct chunk_run run;
    struct range window;
    bool has_failed;
    uint8_t bytes[WINDOW_BYTES];
};

/* Returns the header at `address`, or zeros with `has_failed` set. Headers that lie close together
 * are read a window at a time. After a long jump only the header itself is read. */
static struct header read_header(struct reader *reader, uint64_t address)
{
    struct header header = {0};
    if (!range_has(reader->window, address)) {
        bool is_near = address - reader->window.end < PAGE;
        uint64_t end = MIN(align_up(address + 1, is_near ? WINDOW_BYTES : CHUNK_HEADER),
                           align_up(reader->run.range.end, CHUNK_HEADER));
        if (end <= address || !memory_read(reader->memory, address, reader->bytes, end - address)) {
            reader->has_failed = !memory_read(reader->memory, address, &header, sizeof header);
            reader->window = (struct range){0};
            return reader->has_failed ? (struct header){0} : header;
        }
        reader->window = (struct range){address, end};
    }
    reader->has_failed = false;
    memcpy(&header, reader->bytes + (address - reader->window.start), sizeof header);
    return header;
}

/* Returns the highest address at which the run can have a header. */
static uint64_t last_header(const struct chunk_run *run)
{
    return range_has(run->range, run->arena->top) ? run->arena->top : run->range.end - CHUNK_HEADER;
}

/* Returns whether `word` could be the mchunk_size of a chunk at `address` in this run. */
static bool is_possible(const struct chunk_run *run, uint64_t address, uint64_t word)
{
    uint64_t size = chunk_size(word);
    return size >= MIN_CHUNK_SIZE && size % CHUNK_UNIT == 0 && size <= last_header(run) - address &&
           address < last_header(run) && !(word & IS_MAPPED) &&
           (run->arena->number || !(word & IS_OF_THREAD_ARENA));
}

/* When an arena goes on in other memory, glibc closes the old run with fenceposts. The main arena
 * gets two chunks of FENCEPOST_SIZE, and a non-main heap gets one small chunk and a header of size
 * 0. Returns the end of the fenceposts that start at `address`, or 0 if none do. */
static uint64_t end_of_fenceposts(struct reader *reader, uint64_t address, uint64_t word)
{
    const struct chunk_run *run = &reader->run;
    uint64_t size = chunk_size(word);
    if (run->arena->number)
        return size && size <= MIN_CHUNK_SIZE && address + size + CHUNK_HEADER == run->range.end &&
                       !range_has(run->range, run->arena->top) &&
                       !chunk_size(read_header(reader, address + size).word)
                   ? run->range.end
                   : 0;
    uint64_t end = address;
    while (size == FENCEPOST_SIZE && end < address + 3 * FENCEPOST_SIZE && end < run->range.end &&
           chunk_size(read_header(reader, end).word) == FENCEPOST_SIZE)
        end += FENCEPOST_SIZE;
    return end >= address + 2 * FENCEPOST_SIZE ? end : 0;
}

/* Returns whether the next header agrees with this one. A used chunk of a non-main arena has
 * NON_MAIN_ARENA set. A free chunk has its size in the next prev_size, and never follows another
 * free chunk. */
static bool is_consistent(const struct chunk_run *run, uint64_t word, struct header next)
{
    if (next.word & FOLLOWS_USED)
        return !run->arena->number || (word & IS_OF_THREAD_ARENA);
    return next.prev_size == chunk_size(word) && (word & FOLLOWS_USED);
}

static bool starts_sound_chain(struct walk *walk, struct reader *reader, uint64_t address)
{
    const struct chunk_run *run = &reader->run;
    struct header header = read_header(reader, address);
    unsigned enough =
        walk->glibc->heap.scope->target->is_torn ? CHUNKS_IN_TORN_COPY : CHUNKS_THAT_PROVE;
    for (unsigned count = 0; walk->budget && walk->budget--; count++) {
        if (count == enough || address == run->arena->top ||
            (count && end_of_fenceposts(reader, address, header.word)))
            return true;
        if (!is_possible(run, address, header.word))
            return false;
        struct header next = read_header(reader, address += chunk_size(header.word));
        if (!is_consistent(run, header.word, next))
            return false;
        header = next;
    }
    return false;
}

bool chunks_start_at(struct walk *walk, struct chunk_run run)
{
    struct reader reader = {.memory = walk->memory, .run = run};
    return starts_sound_chain(walk, &reader, run.range.start);
}

uint64_t chunks_find_start(struct walk *walk, struct chunk_run run)
{
    struct reader near = {.memory = walk->memory, .run = run}, far = near;
    uint64_t last = last_header(&run);
    for (uint64_t address = align_up(run.range.start, CHUNK_UNIT); address < last && walk->budget;
         address += CHUNK_UNIT) {
        walk->budget--;
        if (is_possible(&run, address, read_header(&near, address).word) &&
            starts_sound_chain(walk, &far, address))
            return address;
        if (near.has_failed)
            address = align_up(address + 1, PAGE) - CHUNK_UNIT;
    }
    return range_has(run.range, run.arena->top) ? run.arena->top : run.range.end;
}

struct walker {
    struct walk *walk;
    struct reader reader;
    struct chunk last; /* the chunk that was visited last; its range is empty at the start */
    size_t next[3];    /* the positions in the walk's sorted `cached`, `fast` and `caches` */
};

static void emit(struct walker *self, struct range range, enum chunk_state state)
{
    self->last = (struct chunk){range,
                                {range.start + CHUNK_HEADER, range.end + CHUNK_OVERHEAD},
                                state,
                                self->reader.run.arena->number,
                                false};
    self->walk->visit(self->walk->context, &self->last);
}

/* Classifies a chunk that the headers call used: it may be in a tcache or a fastbin, or be a tcache
 * itself. */
static enum chunk_state state_of_used(struct walker *self, uint64_t address)
{
    static const enum chunk_state states[] = {CHUNK_CACHED, CHUNK_FAST, CHUNK_CACHE};
    const u64_vec *lists[] = {&self->walk->cached, &self->walk->fast, &self->walk->caches};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t *next = &self->next[i];
        if (*next < lists[i]->len && lists[i]->at[*next] < address)
            *next = lower_bound(lists[i]->at, lists[i]->len, address);
        if (*next < lists[i]->len && lists[i]->at[*next] == address) {
            self->walk->listed_met += states[i] != CHUNK_CACHE;
            return states[i];
        }
    }
    return CHUNK_LIVE;
}

/* Reports the bad header at `address`, and names the chunk before it as the likely cause. */
static void report_damage(struct walker *self, uint64_t address, uint64_t skipped)
{
    const struct chunk *last = &self->last;
    const struct arena *arena = self->reader.run.arena;
    unsigned long long start = last->usable.start, size = last->usable.end - start;
    bool is_absent = !memory_uint(self->walk->memory, address + WORD, WORD, &(uint64_t){0});
    AUTO_FREE char *before =
        last->range.end != address || last->state > CHUNK_CACHE
            ? text_copy("it is the first of its heap")
        : last->state == CHUNK_LIVE
            ? text_format("before it lies the object of %llu bytes at 0x%llx, which likely "
                          "overflowed; 'heapinspect holders --address 0x%llx' says whose that is",
                          size, start, start)
            : text_format("before it lies a freed object of %llu bytes at 0x%llx, which may have "
                          "been written to",
                          size, start);
    bool follows_object = last->range.end == address && last->state <= CHUNK_FREE;
    walk_damage(self->walk, arena,
                (struct damage){.kind = DAMAGE_HEADER,
                                .address = address + WORD,
                                .block = follows_object ? last->usable : (struct range){0},
                                .skipped = {address, address + skipped}});
    walk_fault(self->walk, arena, address,
               "the walk of glibc's arena %u broke at the chunk 0x%llx, whose header is %s, and %s "
               "was passed over; %s",
               arena->number, (unsigned long long)address, is_absent ? "missing" : "damaged",
               human_bytes((double)skipped).text,
               is_absent ? "take a whole core if you can" : before);
}

/* Visits the bytes from the bad header at `address` to the next sound chunk as CHUNK_UNKNOWN, and
 * returns the address of that chunk. */
static uint64_t skip_damage(struct walker *self, uint64_t address)
{
    struct chunk_run rest = self->reader.run;
    rest.range.start = address + CHUNK_UNIT;
    uint64_t next = MAX(chunks_find_start(self->walk, rest), rest.range.start);
    report_damage(self, address, next - address);
    self->walk->unknown_bytes += next - address;
    emit(self, (struct range){address, next}, CHUNK_UNKNOWN);
    return next;
}

static uint64_t visit_top(struct walker *self, uint64_t address, uint64_t word)
{
    const struct chunk_run *run = &self->reader.run;
    uint64_t size = chunk_size(word), available = run->range.end - address;
    bool is_sound =
        (word & FOLLOWS_USED) &&
        (run->is_exact ? size == available : size >= MIN_CHUNK_SIZE && size <= available);
    /* In a process that runs on, the top chunk may have moved since its arena was read. That is not
     * damage. */
    if (!is_sound && self->last.state != CHUNK_UNKNOWN &&
        !target_is_approximate(self->walk->glibc->heap.scope->target))
        report_damage(self, address, 0);
    emit(self, (struct range){address, address + (is_sound ? size : available)}, CHUNK_TOP);
    return self->last.range.end;
}

/* The size in the header at `address` leads to a bad header at `end`, so either header may be the
 * damaged one. Returns true if it is the first: that is so if sound chunks start inside the claimed
 * size and step over `end`. */
static bool has_wrong_size(struct walker *self, uint64_t address, uint64_t end)
{
    struct chunk_run rest = self->reader.run;
    rest.range.start = address + MIN_CHUNK_SIZE;
    uint64_t next = chunks_find_start(self->walk, rest);
    if (next >= end)
        return next > end && next < end + MIN_CHUNK_SIZE;
    while (next < end && chunk_size(read_header(&self->reader, next).word) >= MIN_CHUNK_SIZE)
        next += MIN(chunk_size(read_header(&self->reader, next).word), ADDRESS_LIMIT);
    return next > end;
}

static void add_free(struct walker *self, uint64_t address)
{
    struct walk *walk = self->walk;
    vec_push(&walk->free, address);
    if (walk->damage && (sorted_has(&walk->cached, address) || sorted_has(&walk->fast, address)))
        walk_damage(walk, self->reader.run.arena,
                    (struct damage){.kind = DAMAGE_FREED_TWICE,
                                    .address = address + CHUNK_HEADER,
                                    .block = walk_usable(walk, address)});
}

uint64_t chunks_walk(struct walk *walk, struct chunk_run run)
{
    AUTO_FREE struct walker *self = alloc_zeroed(1, sizeof *self);
    struct reader *reader = &self->reader;
    self->walk = walk;
    reader->memory = walk->memory;
    reader->run = run;
    uint64_t address = run.range.start;
    while (address < run.range.end) {
        uint64_t word = read_header(reader, address).word, end = address + chunk_size(word), fence;
        if (address == run.arena->top)
            return visit_top(self, address, word);
        if (chunk_size(word) <= MIN_CHUNK_SIZE &&
            (fence = end_of_fenceposts(reader, address, word))) {
            emit(self, (struct range){address, fence}, CHUNK_OWN);
            return fence;
        }
        if (!is_possible(&run, address, word)) {
            address = skip_damage(self, address);
            continue;
        }
        struct header next = read_header(reader, end);
        bool is_free = !(next.word & FOLLOWS_USED) && is_consistent(&run, word, next);
        bool next_is_sound = is_consistent(&run, word, next) &&
                             (is_possible(&run, end, next.word) || end == run.arena->top ||
                              end_of_fenceposts(reader, end, next.word));
        bool lacks_flag = !is_free && run.arena->number && !(word & IS_OF_THREAD_ARENA) &&
                          (next.word & FOLLOWS_USED) && is_possible(&run, end, next.word);
        if (!next_is_sound && (lacks_flag || has_wrong_size(self, address, end))) {
            address = skip_damage(self, address);
            continue;
        }
        if (is_free)
            add_free(self, address);
        emit(self, (struct range){address, end},
             is_free ? CHUNK_FREE : state_of_used(self, address));
        address = next_is_sound || end == run.arena->top ? end : skip_damage(self, end);
    }
    return address;
}
