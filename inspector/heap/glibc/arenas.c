#include "heap/glibc/arenas.h"

#include "base/text.h"
#include "base/units.h"
#include "heap/glibc/chunks.h"
#include "heap/glibc/find.h"
#include "heap/glibc/lists.h"
#include "heap/glibc/mapped.h"

enum { MAX_ARENAS = 4095, MAX_HEAPS = 1 << 20 };
enum { MIN_HEAP_SHIFT = 20, MAX_HEAP_SHIFT = 36, MAX_SEARCH_STEPS = 1 << 27 };

struct heap_header {
    uint64_t arena, previous, size, writable;
};

/* A process with one thread takes no locks. But while its malloc is at work, the arena is in a
 * register that outlives calls, or in that of the first argument. */
static bool is_at_work_in(const struct walk *walk, const struct thread *thread, uint64_t arena)
{
    enum {
        X86_KEPT = 1 << 3 | 1 << 6 | 0xf << 12,
        X86_FIRST = 1 << 5,
        ARM_KEPT = 0x3ff << 19,
        ARM_FIRST = 1
    };
    const struct heap *heap = &walk->glibc->heap;
    unsigned machine = heap->scope->target->machine;
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    uint64_t values[MAX_REGISTERS] = {0}, candidates = machine == EM_X86_64 ? X86_KEPT : ARM_KEPT;
    if (!module || !range_has(heap->module, thread_instruction(thread, machine)) ||
        thread_is_in_system_call(thread, machine))
        return false;
    candidates |= module->is_main ? 0 : machine == EM_X86_64 ? X86_FIRST : ARM_FIRST;
    candidates &= thread_dwarf_registers(thread, machine, values);
    for (unsigned i = 0; i < MAX_REGISTERS; i++)
        if ((candidates >> i & 1) && values[i] - arena < arena_bytes(walk->glibc))
            return true;
    return false;
}

static bool read_arena(struct walk *walk, uint64_t address)
{
    const thread_vec *threads = &walk->glibc->heap.scope->target->threads;
    struct arena arena = {.address = address, .number = (unsigned)walk->arenas.len};
    uint64_t bins = address + walk->glibc->bins_offset;
    uint32_t start[2];
    if ((arena.number && !arena_heap_header(walk->memory, address)) ||
        !memory_read(walk->memory, address, start, sizeof start) ||
        !memory_uint(walk->memory, bins - TOP_BEFORE_BINS, sizeof arena.top, &arena.top) ||
        !memory_read(walk->memory, bins + BINS * BIN_BYTES, &arena.tail, sizeof arena.tail))
        return false;
    arena.is_busy = start[0] || (threads->len == 1 && is_at_work_in(walk, threads->at, address));
    arena.is_contiguous = !(start[1] & IS_NOT_CONTIGUOUS);
    vec_push(&walk->arenas, arena);
    return true;
}

static void read_ring(struct walk *walk)
{
    CLEANUP(map_free) struct map seen = {0};
    uint64_t next = walk->glibc->main_arena;
    while (map_add(&seen, next) && walk->arenas.len < MAX_ARENAS && read_arena(walk, next))
        next = vec_last(&walk->arenas)->tail.next;
    if (next == walk->glibc->main_arena && walk->arenas.len)
        return;
    walk->is_unbounded = true;
    walk_fault(walk, NULL, next,
               "glibc's list of arenas is damaged or missing after %zu of them, so the others are "
               "left out",
               walk->arenas.len);
}

static void visit(struct walk *walk, const struct arena *arena, struct range range,
                  enum chunk_state state)
{
    walk->visit(walk->context,
                &(struct chunk){.range = range, .state = state, .arena = arena->number});
}

/* Where something else has moved the break, glibc leaves a fence, and counts the gap as its own. */
static uint64_t walk_break(struct walk *walk, const struct arena *arena, struct range range)
{
    uint64_t address = align_up(range.start, CHUNK_UNIT), end = address;
    while (address < range.end) {
        struct run run = {arena, {address, range.end}, arena->is_contiguous};
        end = chunks_walk(walk, run);
        vec_push(&walk->regions, {address, end});
        if (range_has((struct range){address, end}, arena->top))
            break;
        run.range.start = end;
        address = chunks_find_start(walk, run);
    }
    return end - range.start;
}

static uint64_t walk_main_heap(struct walk *walk, const struct arena *arena)
{
    const struct mappings *mappings = &walk->glibc->heap.scope->target->mappings;
    uint64_t start = walk->settings.first_break, bytes = MIN(arena->tail.bytes, ADDRESS_LIMIT);
    if (!walk->settings.is_known)
        start = arena->top + chunk_size(memory_pointer(walk->memory, arena->top + CHUNK_OVERHEAD)) -
                bytes;
    const struct mapping *mapping = mappings_find(mappings, start);
    if (!bytes || !mapping)
        return 0;
    struct range range = {start, start + bytes};
    if (arena->is_contiguous)
        return range_has(range, arena->top) && mappings_find(mappings, range.end - 1)
                   ? walk_break(walk, arena, range)
                   : 0;
    range.end = mapping->range.end;
    uint64_t found =
        chunks_walk(walk, (struct run){arena, {align_up(start, CHUNK_UNIT), range.end}, false}) -
        start;
    vec_push(&walk->regions, {start, start + found});
    return found + mapped_walk_main_heaps(walk, arena, bytes - MIN(found, bytes));
}

static bool read_heap(const struct walk *walk, const struct arena *arena, uint64_t address,
                      struct heap_header *header)
{
    return address % PAGE == 0 && memory_read(walk->memory, address, header, sizeof *header) &&
           header->arena == arena->address && header->size >= PAGE && header->size % PAGE == 0 &&
           header->size <= header->writable && header->writable <= 1ULL << MAX_HEAP_SHIFT;
}

/* Heaps are aligned to their largest size, which huge pages change. */
static uint64_t heap_of_top(const struct walk *walk, const struct arena *arena)
{
    struct heap_header header;
    for (unsigned shift = MIN_HEAP_SHIFT - 1; shift <= MAX_HEAP_SHIFT; shift++) {
        uint64_t heap =
            align_down(arena->top, 1ULL << (shift < MIN_HEAP_SHIFT ? USUAL_HEAP_SHIFT : shift));
        if (read_heap(walk, arena, heap, &header) && arena->top - heap < header.size)
            return heap;
    }
    return 0;
}

/* A core from gcore does not say that a mapping is inaccessible, but then its end tells. */
static uint64_t end_of_reserve(const struct walk *walk, uint64_t heap, struct heap_header header)
{
    uint64_t start = heap + header.writable, usual = heap + (1ULL << USUAL_HEAP_SHIFT);
    const struct mapping *next = mappings_find(&walk->glibc->heap.scope->target->mappings, start);
    bool is_reserve = next && next->range.start == start && start < usual &&
                      !mapping_is_file(next) && (!next->access || next->range.end == usual);
    return is_reserve ? MIN(next->range.end, usual) : start;
}

static uint64_t walk_thread_heaps(struct walk *walk, const struct arena *arena, struct map *seen)
{
    uint64_t bytes = 0, header_size = arena->address % PAGE;
    struct heap_header header;
    for (uint64_t heap = heap_of_top(walk, arena);
         seen->len < MAX_HEAPS && read_heap(walk, arena, heap, &header) && map_add(seen, heap);
         heap = header.previous) {
        uint64_t first =
            align_up(heap + header_size +
                         (heap + header_size == arena->address ? arena_bytes(walk->glibc) : 0),
                     CHUNK_UNIT);
        visit(walk, arena, (struct range){heap, first}, CHUNK_OWN);
        chunks_walk(walk, (struct run){arena, {first, heap + header.size}, true});
        uint64_t end = end_of_reserve(walk, heap, header);
        visit(walk, arena, (struct range){heap + header.size, end}, CHUNK_RESERVED);
        vec_push(&walk->regions, {heap, end});
        bytes += header.size;
    }
    return bytes;
}

static void walk_arena(struct walk *walk, const struct arena *arena, struct map *seen)
{
    unsigned breaks = walk->breaks;
    walk->free.len = 0;
    uint64_t expected = arena->tail.bytes, bytes = arena->number
                                                       ? walk_thread_heaps(walk, arena, seen)
                                                       : walk_main_heap(walk, arena);
    if (MAX(bytes, expected) - MIN(bytes, expected) >=
        (arena->number || arena->is_contiguous ? 1 : PAGE)) {
        walk->unknown_bytes += MIN(MAX(bytes, expected) - MIN(bytes, expected), ADDRESS_LIMIT);
        walk_fault(walk, arena, bytes,
                   "glibc's arena %u counts %s, but %s of its heaps were found, so its records are "
                   "damaged or missing",
                   arena->number, human_bytes((double)expected).text,
                   human_bytes((double)bytes).text);
    }
    if (breaks == walk->breaks)
        lists_check_bins(walk, arena);
    /* It may have taken a whole fast bin in hand, whose chunks then look live. */
    if (breaks == walk->breaks && arena->is_busy &&
        walk->glibc->bins_offset == BINS_WITH_FAST_BINS) {
        walk->faults =
            hash_word(walk->faults + arena->top +
                      memory_pointer(walk->memory, arena->top + CHUNK_OVERHEAD) + walk->free.len) |
            1;
        notes_add(walk->notes, NOTE_TABLES_IN_FLUX,
                  "a thread was inside glibc's malloc or free, so some small freed objects may "
                  "count as live; 'heapinspect threads' shows where");
    }
}

static void note_like_cache(void *context, const struct chunk *chunk)
{
    if (chunk->state == CHUNK_LIVE && lists_may_be_cache(chunk->range.end - chunk->range.start))
        vec_push((u64_vec *)context, chunk->range.start);
}

/* The child of a fork may have given the stack of a vanished thread to a new one. Only a walk then
 * finds the cache, and a walk needs the caches, so it takes two. */
static void list_like_caches(struct walk *walk)
{
    CLEANUP(map_free) struct map seen = {0};
    CLEANUP(notes_free) note_vec notes = {0};
    CLEANUP(walk_free)
    struct walk first = {.glibc = walk->glibc,
                         .memory = walk->memory,
                         .foreign = walk->foreign,
                         .visit = note_like_cache,
                         .context = &walk->like_caches,
                         .notes = &notes,
                         .settings = walk->settings,
                         .budget = MAX_SEARCH_STEPS};
    vec_each (arena, &walk->arenas)
        arena->number ? walk_thread_heaps(&first, arena, &seen) : walk_main_heap(&first, arena);
}

void arenas_walk(struct walk *walk)
{
    CLEANUP(map_free) struct map seen = {0};
    const struct target *target = walk->glibc->heap.scope->target;
    uint64_t main_arena = walk->glibc->main_arena;
    walk->settings = glibc_read_settings(walk->glibc, walk->memory);
    walk->budget = MAX_SEARCH_STEPS;
    read_ring(walk);
    if (target->is_forked && (walk->arenas.len > 1 || target->threads.len > 1))
        list_like_caches(walk);
    lists_read(walk);
    vec_each (arena, &walk->arenas)
        walk_arena(walk, arena, &seen);
    if (!walk->glibc->leaves_mapped_chunks)
        mapped_walk_chunks(walk);
    if (!walk->breaks && walk->listed_met != walk->cached.len + walk->fast.len)
        walk_fault(walk, NULL, walk->listed_met,
                   "%zu objects in glibc's caches are not where its heaps have them, so they were "
                   "freed twice, or a header is damaged",
                   walk->cached.len + walk->fast.len - walk->listed_met);
    /* Its bins point at headers, which are the last words of other objects. */
    vec_push(&walk->regions, {main_arena, main_arena + arena_bytes(walk->glibc)});
}
