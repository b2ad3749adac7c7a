#include "heap/glibc/arenas.h"

#include "base/text.h"
#include "base/units.h"
#include "heap/glibc/chunks.h"
#include "heap/glibc/find.h"
#include "heap/glibc/lists.h"
#include "heap/glibc/mapped.h"

/* These bound the walk if the ring of arenas or a chain of heaps is damaged. */
enum { MAX_ARENAS = 4095, MAX_HEAPS = 1 << 20 };
/* The range of heap alignments to try, as powers of two, and the budget of a walk's searches for a
 * sound header. */
enum { MIN_HEAP_SHIFT = 20, MAX_HEAP_SHIFT = 36, MAX_SEARCH_STEPS = 1 << 27 };

/* The first four members of glibc's heap_info, which starts each heap of a non-main arena. */
struct heap_info {
    uint64_t arena, prev, size, mprotect_size;
};

/* Returns whether the thread seems to be working on the arena. A process with one thread takes no
 * locks, so the mutex does not tell. But while malloc or free runs, a pointer into the arena is in
 * a callee-saved register or in the register of the first argument. */
static bool is_inside_malloc(const struct walk *walk, const struct thread *thread, uint64_t arena)
{
    /* Masks of DWARF register numbers: rbx, rbp and r12 to r15; rdi; x19 to x28; x0. */
    enum {
        X86_CALLEE_SAVED = 1 << 3 | 1 << 6 | 0xf << 12,
        X86_FIRST_ARGUMENT = 1 << 5,
        ARM_CALLEE_SAVED = 0x3ff << 19,
        ARM_FIRST_ARGUMENT = 1
    };
    const struct heap *heap = &walk->glibc->heap;
    unsigned machine = heap->scope->target->machine;
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    uint64_t values[MAX_REGISTERS] = {0},
             candidates = machine == EM_X86_64 ? X86_CALLEE_SAVED : ARM_CALLEE_SAVED;
    if (!module || !range_has(heap->module, thread_instruction(thread, machine)) ||
        thread_is_in_system_call(thread, machine))
        return false;
    candidates |= module->is_main        ? 0
                  : machine == EM_X86_64 ? X86_FIRST_ARGUMENT
                                         : ARM_FIRST_ARGUMENT;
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
    uint32_t start[2]; /* malloc_state's mutex and flags */
    if ((arena.number && !arena_heap_info_size(walk->memory, address)) ||
        !memory_read(walk->memory, address, start, sizeof start) ||
        !memory_uint(walk->memory, bins - TOP_BEFORE_BINS, sizeof arena.top, &arena.top) ||
        !memory_read(walk->memory, bins + BINS * BIN_BYTES, &arena.tail, sizeof arena.tail))
        return false;
    arena_tail_adjust(walk->glibc, &arena.tail);
    arena.is_busy = start[0] || (threads->len == 1 && is_inside_malloc(walk, threads->at, address));
    arena.is_contiguous = !(start[1] & IS_NOT_CONTIGUOUS);
    vec_push(&walk->arenas, arena);
    return true;
}

/* Lists the arenas by following malloc_state's `next` from the main arena. */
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

/* Walks the main arena's contiguous heap, and returns the bytes that it spans. Where other code has
 * called sbrk, glibc leaves fenceposts before the gap but still counts the gap in system_mem. */
static uint64_t walk_brk_heap(struct walk *walk, const struct arena *arena, struct range range)
{
    uint64_t address = align_up(range.start, CHUNK_UNIT), end = address;
    while (address < range.end) {
        struct chunk_run run = {arena, {address, range.end}, arena->is_contiguous};
        end = chunks_walk(walk, run);
        vec_push(&walk->regions, {address, end});
        if (range_has((struct range){address, end}, arena->top))
            break;
        run.range.start = end;
        address = chunks_find_start(walk, run);
    }
    return end - range.start;
}

/* Walks the main arena's memory, and returns the bytes that were found. */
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
                   ? walk_brk_heap(walk, arena, range)
                   : 0;
    range.end = mapping->range.end;
    uint64_t found =
        chunks_walk(walk,
                    (struct chunk_run){arena, {align_up(start, CHUNK_UNIT), range.end}, false}) -
        start;
    vec_push(&walk->regions, {start, start + found});
    return found + mapped_walk_main_heaps(walk, arena, bytes - MIN(found, bytes));
}

static bool read_heap_info(const struct walk *walk, const struct arena *arena, uint64_t address,
                           struct heap_info *header)
{
    const struct target *target = walk->glibc->heap.scope->target;
    if (address % PAGE || !memory_read(walk->memory, address, header, sizeof *header))
        return false;
    /* The heap of the top chunk may have grown since its header was read. */
    const struct mapping *mapping = mappings_find(&target->mappings, arena->top);
    if (target_is_approximate(target) && mapping && arena->top - address >= header->size &&
        arena->top - address < 1ULL << USUAL_HEAP_SHIFT)
        header->size = header->mprotect_size =
            MIN(mapping->range.end - address, 1ULL << USUAL_HEAP_SHIFT);
    return header->arena == arena->address && header->size >= PAGE && header->size % PAGE == 0 &&
           header->size <= header->mprotect_size && header->mprotect_size <= 1ULL << MAX_HEAP_SHIFT;
}

/* Returns the heap that holds the arena's top chunk, or 0. A heap is aligned to its largest size.
 * That is usually 64 MiB, which is tried first, but the huge-page tunables change it. */
static uint64_t heap_of_top(const struct walk *walk, const struct arena *arena)
{
    struct heap_info header;
    for (unsigned shift = MIN_HEAP_SHIFT - 1; shift <= MAX_HEAP_SHIFT; shift++) {
        uint64_t heap =
            align_down(arena->top, 1ULL << (shift < MIN_HEAP_SHIFT ? USUAL_HEAP_SHIFT : shift));
        if (read_heap_info(walk, arena, heap, &header) && arena->top - heap < header.size)
            return heap;
    }
    return 0;
}

/* Returns the end of the inaccessible address space that the heap can still grow into. A core from
 * gcore does not mark that mapping as inaccessible, so it is also recognized by ending on the 64
 * MiB border. */
static uint64_t end_of_reserve(const struct walk *walk, uint64_t heap, struct heap_info header)
{
    uint64_t start = heap + header.mprotect_size, usual = heap + (1ULL << USUAL_HEAP_SHIFT);
    const struct mapping *next = mappings_find(&walk->glibc->heap.scope->target->mappings, start);
    bool is_reserve = next && next->range.start == start && start < usual &&
                      !mapping_is_file(next) && (!next->access || next->range.end == usual);
    return is_reserve ? MIN(next->range.end, usual) : start;
}

/* Walks a non-main arena's heaps from the newest to the oldest, and returns their bytes. */
static uint64_t walk_non_main_heaps(struct walk *walk, const struct arena *arena, struct map *seen)
{
    uint64_t bytes = 0, header_size = arena->address % PAGE;
    struct heap_info header;
    for (uint64_t heap = heap_of_top(walk, arena);
         seen->len < MAX_HEAPS && read_heap_info(walk, arena, heap, &header) && map_add(seen, heap);
         heap = header.prev) {
        uint64_t first =
            align_up(heap + header_size +
                         (heap + header_size == arena->address ? arena_bytes(walk->glibc) : 0),
                     CHUNK_UNIT);
        visit(walk, arena, (struct range){heap, first}, CHUNK_OWN);
        chunks_walk(walk, (struct chunk_run){arena, {first, heap + header.size}, true});
        uint64_t end = end_of_reserve(walk, heap, header);
        visit(walk, arena, (struct range){heap + header.size, end}, CHUNK_RESERVED);
        vec_push(&walk->regions, {heap, end});
        bytes += header.size;
    }
    return bytes;
}

/* Walks one arena, and checks the result against its system_mem and its bins. */
static void walk_arena(struct walk *walk, const struct arena *arena, struct map *seen)
{
    unsigned breaks = walk->breaks;
    walk->free.len = 0;
    uint64_t expected = arena->tail.bytes, bytes = arena->number
                                                       ? walk_non_main_heaps(walk, arena, seen)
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
    /* The busy thread may have detached a whole fastbin, whose chunks then look live. */
    if (breaks == walk->breaks && arena->is_busy &&
        !target_is_in_flux(walk->glibc->heap.scope->target) && has_fast_bins(walk->glibc)) {
        walk->faults =
            hash_word(walk->faults + arena->top +
                      memory_pointer(walk->memory, arena->top + CHUNK_OVERHEAD) + walk->free.len) |
            1;
        notes_add(walk->notes, NOTE_TABLES_IN_FLUX,
                  "a thread was inside glibc's malloc or free, so some small freed objects may "
                  "count as live; 'heapinspect threads' shows where");
    }
}

static void add_tcache_candidate(void *context, const struct chunk *chunk)
{
    if (chunk->state == CHUNK_LIVE && lists_is_tcache_size(chunk->range.end - chunk->range.start))
        vec_push((u64_vec *)context, chunk->range.start);
}

/* Lists the used chunks that have the size of a tcache. In the child of a fork, a new thread may
 * have reused the stack and TLS of a vanished thread, so that only a walk can find the old tcache.
 * The real walk needs the tcaches first, so this is a separate walk. */
static void list_tcache_candidates(struct walk *walk)
{
    CLEANUP(map_free) struct map seen = {0};
    CLEANUP(notes_free) note_vec notes = {0};
    CLEANUP(walk_free)
    struct walk first = {.glibc = walk->glibc,
                         .memory = walk->memory,
                         .foreign = walk->foreign,
                         .visit = add_tcache_candidate,
                         .context = &walk->tcache_candidates,
                         .notes = &notes,
                         .settings = walk->settings,
                         .budget = MAX_SEARCH_STEPS};
    vec_each (arena, &walk->arenas)
        arena->number ? walk_non_main_heaps(&first, arena, &seen) : walk_main_heap(&first, arena);
}

static void note_much_unknown(struct walk *walk)
{
    uint64_t bytes = 0;
    vec_each (arena, &walk->arenas)
        bytes += MIN(arena->tail.bytes, ADDRESS_LIMIT);
    if ((double)walk->unknown_bytes > MAX_SHARE_TORN * (double)bytes)
        notes_add(walk->notes, NOTE_TABLES_IN_FLUX,
                  "the objects in %s of glibc's heap could not be told apart, since its records "
                  "are damaged, or were changing as they were copied",
                  human_bytes((double)walk->unknown_bytes).text);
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
        list_tcache_candidates(walk);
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
    if (target_is_in_flux(target) && !notes_find(&target->notes, NOTE_MEMORY_REAPED))
        note_much_unknown(walk);
    /* Keep `main_arena` from counting as a root. Its bins point at chunk headers, and a header
     * overlaps the last word of the object before it. */
    vec_push(&walk->regions, {main_arena, main_arena + arena_bytes(walk->glibc)});
}
