#include "heap/glibc/lists.h"

#include "base/sort.h"
#include "base/units.h"
#include "heap/thread_storage.h"

enum {
    SAFE_LINKING_SHIFT = 12,    /* as in glibc's PROTECT_PTR */
    TCACHE_SMALL_BINS = 64,     /* the bins that each hold one size */
    LINKS_THAT_PROVE = 16,      /* more sound links in a row than chance would give */
    STACK_BYTES_SEARCHED = 512, /* the innermost frames of a thread that may be exiting */
    MAX_LISTED = 1 << 28,       /* bounds our memory if the lists are damaged */
    MAX_TLS_SEARCHED = 1 << 20  /* bounds the search if a module claims a huge TLS block */
};
/* A chunk less than this far above the start of a brk heap is taken to belong to that heap. */

#define MAX_BREAK_BYTES (1ULL << 40)

struct lister {
    struct walk *walk;
    struct map seen;
    bool is_protected; /* some list has ended as only safe-linking ends one */
    u64_vec bare_ends; /* the chunks that end a list with a plain null */
};

/* Returns the size of the chunk at `chunk`, or 0 if its header is impossible for a chunk in an
 * arena. */
static uint64_t size_at(const struct memory *memory, uint64_t chunk)
{
    uint64_t header = chunk % CHUNK_UNIT ? 0 : memory_pointer(memory, chunk + WORD),
             size = chunk_size(header);
    return size >= MIN_CHUNK_SIZE && size % CHUNK_UNIT == 0 && !(header & IS_MAPPED) &&
                   size < ADDRESS_LIMIT
               ? size
               : 0;
}

/* Returns whether the chunk's size suits this bin of a tcache or of the fastbins. From 2.43 on, the
 * large bins of a tcache take mmapped chunks too. */
static bool belongs_in_bin(const struct memory *memory, uint64_t chunk, size_t bin)
{
    if (bin < TCACHE_SMALL_BINS)
        return size_at(memory, chunk) == MIN_CHUNK_SIZE + bin * CHUNK_UNIT;
    uint64_t header = chunk % CHUNK_UNIT ? 0 : memory_pointer(memory, chunk + WORD);
    return chunk_size(header) >= MIN_CHUNK_SIZE + TCACHE_SMALL_BINS * CHUNK_UNIT &&
           chunk_size(header) % CHUNK_UNIT == 0 && header < ADDRESS_LIMIT;
}

/* A singly linked list: one bin of a tcache, or one fastbin. */
struct list {
    uint64_t place;       /* the address of its head pointer */
    uint64_t link_offset; /* tcache links point at the user data, fastbin links at the header */
    size_t bin;
    const char *name; /* for messages */
    const struct arena *arena;
};

/* Reads the link at `place`. From 2.32 on, safe-linking protects each link by an XOR with its own
 * address shifted right. The heads of the lists are not protected. */
static uint64_t reveal_link(const struct memory *memory, uint64_t place, bool is_protected)
{
    return memory_pointer(memory, place) ^ (is_protected ? place >> SAFE_LINKING_SHIFT : 0);
}

/* Counts the links that lead to chunks of the right size, up to LINKS_THAT_PROVE. A list that ends
 * properly gets the full count. Comparing the counts with and without safe-linking shows which the
 * library uses, so that its release need not be known. */
static unsigned count_sound_links(const struct memory *memory, struct list list, bool is_protected)
{
    uint64_t link = memory_pointer(memory, list.place);
    unsigned count = 0;
    for (; link && count < LINKS_THAT_PROVE &&
           belongs_in_bin(memory, link - list.link_offset, list.bin);
         count++)
        link = reveal_link(memory, link - list.link_offset + CHUNK_HEADER, is_protected);
    return link ? count : LINKS_THAT_PROVE;
}

static struct damage written_after_free(const struct walk *walk, uint64_t chunk, uint64_t offset)
{
    return (struct damage){.kind = DAMAGE_FREED_WRITTEN,
                           .address = chunk + CHUNK_HEADER + offset,
                           .block = walk_usable(walk, chunk)};
}

/* The link at `before` leads to `chunk`, which is either unsound or was seen before. */
static void record_bad_link(struct lister *self, struct list list, uint64_t before, uint64_t chunk,
                            bool is_sound, bool is_in_heap)
{
    struct damage damage = {.kind = DAMAGE_FREE_LIST,
                            .address = is_in_heap ? chunk + CHUNK_OVERHEAD : before};
    if (is_sound)
        damage = (struct damage){.kind = DAMAGE_FREED_TWICE,
                                 .address = chunk + CHUNK_HEADER,
                                 .block = walk_usable(self->walk, chunk)};
    else if (!is_in_heap && before != list.place)
        damage = written_after_free(self->walk, before - CHUNK_HEADER, 0);
    /* A core that lacks some pages has links that lead nowhere. */
    const struct target *target = self->walk->glibc->heap.scope->target;
    if (is_in_heap || chunk % CHUNK_UNIT || !mappings_find(&target->mappings, chunk))
        walk_damage(self->walk, list.arena, damage);
}

/* Appends the list's chunks to `chunks`, up to the first bad link or the first chunk that was seen
 * before. */
static void follow_list(struct lister *self, struct list list, u64_vec *chunks)
{
    const struct memory *memory = self->walk->memory;
    uint64_t before = list.place;
    bool is_protected =
        count_sound_links(memory, list, true) >= count_sound_links(memory, list, false);
    for (uint64_t link = memory_pointer(memory, list.place); link && self->seen.len < MAX_LISTED;) {
        uint64_t chunk = link - list.link_offset, place = chunk + CHUNK_HEADER;
        bool is_sound = belongs_in_bin(memory, chunk, list.bin);
        if (!is_sound || !map_add(&self->seen, chunk)) {
            self->walk->is_unbounded = true;
            /* A link that leads nowhere must not be printed: it is data that the program wrote. */
            bool is_in_heap = is_sound || (chunk % CHUNK_UNIT == 0 &&
                                           memory_uint(memory, chunk, 1, &(uint64_t){0}));
            record_bad_link(self, list, before, chunk, is_sound, is_in_heap);
            walk_fault(self->walk, list.arena, chunk,
                       "%s is damaged at 0x%llx, %s; the freed objects after that count as live",
                       list.name, (unsigned long long)(is_in_heap ? place : before),
                       is_sound     ? "an object that was freed twice"
                       : is_in_heap ? "whose header was overwritten"
                                    : "likely by a write to an object that was freed");
            return;
        }
        vec_push(chunks, chunk);
        link = reveal_link(memory, before = place, is_protected);
        self->is_protected |= !link && is_protected;
        if (!link && !is_protected)
            vec_push(&self->bare_ends, chunk);
    }
}

/* A candidate for a tcache_perthread_struct. */
struct tcache {
    uint64_t chunk, heads;       /* the addresses of its chunk and of its `entries` array */
    size_t bins, sound, unsound; /* how many bins it has, and how many heads are good and bad */
};

/* A tcache_perthread_struct has a counter for each bin, followed by the bins' heads. Its chunk has
 * 0x250 bytes where the counters are bytes (2.28), 0x290 in 2.31 to 2.41, and 0x300 or 0x310
 * in 2.43, which has 12 large bins. malloc may have given it one CHUNK_UNIT more than that. */
static const struct {
    unsigned size, count_bytes, bins;
} tcache_layouts[] = {{0x250, 1, 64}, {0x290, 2, 64}, {0x300, 2, 76}, {0x310, 2, 76}};

bool lists_is_tcache_size(uint64_t size)
{
    for (size_t i = 0; i < COUNT_OF(tcache_layouts); i++)
        if (size - tcache_layouts[i].size <= CHUNK_UNIT)
            return true;
    return false;
}

/* Reads a candidate whose user data is at `address`. Returns false if its chunk has the wrong
 * size. */
static bool read_tcache(const struct memory *memory, uint64_t address, struct tcache *tcache)
{
    uint64_t size = size_at(memory, address - CHUNK_HEADER);
    *tcache = (struct tcache){.chunk = address - CHUNK_HEADER};
    for (size_t i = 0; i < COUNT_OF(tcache_layouts) && !tcache->bins; i++) {
        tcache->heads = address + (uint64_t)tcache_layouts[i].count_bytes * tcache_layouts[i].bins;
        tcache->bins = size - tcache_layouts[i].size <= CHUNK_UNIT ? tcache_layouts[i].bins : 0;
    }
    for (size_t bin = 0; bin < tcache->bins; bin++) {
        uint64_t head = memory_pointer(memory, tcache->heads + WORD * bin);
        if (head)
            ++*(belongs_in_bin(memory, head - CHUNK_HEADER, bin) ? &tcache->sound
                                                                 : &tcache->unsound);
    }
    return tcache->bins;
}

/* With dlmopen, a thread has one tcache for each copy of glibc. Returns whether `chunk` lies in a
 * heap of the copy that is being walked. */
static bool is_of_this_copy(const struct walk *walk, uint64_t chunk)
{
    const struct glibc *glibc = walk->glibc;
    if (glibc->copies < 2 || !walk->arenas.len)
        return true;
    if (!(memory_pointer(walk->memory, chunk + WORD) & IS_OF_THREAD_ARENA))
        return walk->arenas.at->is_contiguous == (chunk - glibc->foreign_break < MAX_BREAK_BYTES);
    vec_each (arena, &walk->arenas)
        if (memory_pointer(walk->memory, align_down(chunk, 1ULL << USUAL_HEAP_SHIFT)) ==
            arena->address)
            return true;
    return false;
}

struct tcache_search {
    const struct walk *walk;
    bool is_libc_tls; /* only libc's own TLS is searched, so even a damaged tcache is accepted */
    struct tcache best;
};

/* A visitor for memory_scan(), which keeps the candidate with the most sound heads. */
static bool consider_tcache(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct tcache_search *search = context;
    struct tcache tcache;
    if (read_tcache(search->walk->memory, words[0], &tcache) &&
        is_of_this_copy(search->walk, tcache.chunk) && tcache.sound >= search->best.sound &&
        (tcache.unsound <= tcache.sound || search->is_libc_tls))
        search->best = tcache;
    return true;
}

/* An exiting thread clears its tcache pointer before it frees the cached chunks. Reports a fault if
 * a thread without a tcache still has one in its registers or at the top of its stack. */
static void check_exiting_thread(struct lister *self, const struct thread *thread)
{
    struct walk *walk = self->walk;
    struct tcache_search search = {.walk = walk};
    for (size_t i = 0; thread->has_registers && i < MAX_REGISTERS; i++)
        consider_tcache(&search, 0, &thread->registers[i]);
    if (thread->has_registers)
        memory_scan(walk->memory,
                    (struct range){thread->in_stack, thread->in_stack + STACK_BYTES_SEARCHED},
                    consider_tcache, &search);
    if (search.best.sound && !search.best.unsound && !sorted_has(&walk->caches, search.best.chunk))
        walk_fault(walk, NULL, search.best.chunk,
                   "thread %d was ending, so freed objects in its cache count as live",
                   thread->tid);
}

static struct list list_of_bin(const struct tcache *tcache, size_t bin)
{
    return (struct list){tcache->heads + WORD * bin, CHUNK_HEADER, bin, "a thread's cache", NULL};
}

/* Every release with safe-linking also writes a key after the link, which is the same in all chunks
 * of one tcache. A chunk that lacks the key which most have was written to. */
static void check_keys(struct lister *self, size_t first)
{
    struct walk *walk = self->walk;
    const u64_vec *cached = &walk->cached;
    uint64_t key = 0;
    size_t lead = 0, votes = 0;
    for (size_t i = first; i < cached->len; i++) {
        uint64_t own = memory_pointer(walk->memory, cached->at[i] + CHUNK_HEADER + WORD);
        key = lead ? key : own;
        lead = own == key ? lead + 1 : lead - 1;
    }
    for (size_t i = first; i < cached->len; i++)
        votes += memory_pointer(walk->memory, cached->at[i] + CHUNK_HEADER + WORD) == key;
    for (size_t i = first; key && 2 * votes > cached->len - first && i < cached->len; i++)
        if (memory_pointer(walk->memory, cached->at[i] + CHUNK_HEADER + WORD) != key)
            walk_damage(walk, NULL, written_after_free(walk, cached->at[i], WORD));
}

static void follow_tcache(struct lister *self, const struct tcache *tcache)
{
    if (!tcache->bins || !map_add(&self->seen, tcache->chunk))
        return;
    vec_push(&self->walk->caches, tcache->chunk);
    size_t first = self->walk->cached.len;
    for (size_t bin = 0; bin < tcache->bins; bin++)
        follow_list(self, list_of_bin(tcache, bin), &self->walk->cached);
    if (self->is_protected && self->walk->damage)
        check_keys(self, first);
}

/* Searches the thread's TLS for the pointer to its tcache, whose offset differs between builds.
 * Returns false if the TLS cannot be read. `tcache->bins` is 0 if the thread has no tcache. */
static bool find_tcache(const struct walk *walk, struct tls_place place,
                        const struct thread *thread, struct tcache *tcache)
{
    const struct heap *heap = &walk->glibc->heap;
    const struct target *target = heap->scope->target;
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    uint64_t block = thread_tls_block(target, walk->memory, thread, place);
    struct range range =
        block && module
            ? (struct range){block, block + MIN(module->header.tls.end - module->header.tls.start,
                                                MAX_TLS_SEARCHED)}
            : target_thread_storage(target, thread);
    struct tcache_search search = {.walk = walk,
                                   .is_libc_tls = block && module && !module->is_main};
    bool is_read = range.end && !thread_memory_is_blank(walk->memory, thread) &&
                   memory_scan(walk->memory, range, consider_tcache, &search);
    *tcache = search.best;
    return is_read;
}

/* Tests a candidate that no thread points at. Every list must then be sound and agree with its
 * counter. */
static bool is_tcache_by_shape(const struct memory *memory, const struct tcache *tcache)
{
    size_t count_bytes = (tcache->heads - tcache->chunk - CHUNK_HEADER) / MAX(tcache->bins, 1);
    for (size_t bin = 0; bin < tcache->bins; bin++) {
        struct list list = list_of_bin(tcache, bin);
        uint64_t count;
        /* In the layouts with large bins, a counter gives the slots that are left, so it is not
         * compared. */
        if (!memory_uint(memory, tcache->chunk + CHUNK_HEADER + bin * count_bytes, count_bytes,
                         &count) ||
            (tcache->bins == TCACHE_SMALL_BINS && !count != !memory_pointer(memory, list.place)) ||
            (count_sound_links(memory, list, true) < LINKS_THAT_PROVE &&
             (tcache->bins > TCACHE_SMALL_BINS ||
              count_sound_links(memory, list, false) < LINKS_THAT_PROVE)))
            return false;
    }
    return tcache->sound && !tcache->unsound;
}

/* An exiting thread frees its tcache. But in the child of a fork, the parent's other threads vanish
 * without doing so, and their tcaches still hold freed chunks. */
static void read_vanished_tcaches(struct lister *self, struct tls_place place)
{
    const struct walk *walk = self->walk;
    struct tcache tcache;
    vec_each (pointer, &walk->glibc->heap.scope->target->vanished)
        if (find_tcache(walk, place, &(struct thread){.thread_pointer = *pointer}, &tcache) &&
            !tcache.unsound)
            follow_tcache(self, &tcache);
    vec_each (chunk, &walk->tcache_candidates)
        if (read_tcache(walk->memory, *chunk + CHUNK_HEADER, &tcache) &&
            is_tcache_by_shape(walk->memory, &tcache))
            follow_tcache(self, &tcache);
}

/* Finds and follows the tcache of every thread, and reports the threads for which that fails. */
static void read_tcaches(struct lister *self)
{
    struct walk *walk = self->walk;
    const struct heap *heap = &walk->glibc->heap;
    const struct target *target = heap->scope->target;
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    struct tls_place place =
        module ? storage_of_module(heap->scope, walk->memory, module) : (struct tls_place){0};
    AUTO_VEC u32_vec without = {0};
    for (uint32_t i = 0; i < target->threads.len; i++) {
        const struct thread *thread = &target->threads.at[i];
        struct tcache tcache;
        if (!find_tcache(walk, place, thread, &tcache))
            walk_fault(
                walk, NULL, thread->thread_pointer,
                "the cache of thread %d cannot be found, so freed objects in it count as live",
                thread->tid);
        if (!tcache.bins)
            vec_push(&without, i);
        follow_tcache(self, &tcache);
    }
    read_vanished_tcaches(self, place);
    sort_unique(&walk->caches);
    vec_each (index, &without)
        check_exiting_thread(self, &target->threads.at[*index]);
    if (!target->threads.len)
        walk_fault(walk, NULL, 0,
                   "the core lists no threads, so freed objects in their caches count as live; "
                   "copy it again");
}

void lists_read(struct walk *walk)
{
    struct lister self = {.walk = walk};
    if (!walk->glibc->has_no_caches)
        read_tcaches(&self);
    vec_each (arena, &walk->arenas)
        for (size_t bin = 0; has_fast_bins(walk->glibc) && bin < FAST_BINS; bin++)
            follow_list(&self,
                        (struct list){arena->address + walk->glibc->bins_offset -
                                          FAST_BINS_BEFORE_BINS + WORD * bin,
                                      0, bin, "a fast bin", arena},
                        &walk->fast);
    for (size_t i = 0; self.is_protected && i < self.bare_ends.len; i++)
        walk_damage(walk, NULL, written_after_free(walk, self.bare_ends.at[i], 0));
    vec_free(&self.bare_ends);
    sort_unique(&walk->cached);
    sort_unique(&walk->fast);
    map_free(&self.seen);
}

void lists_check_bins(struct walk *walk, const struct arena *arena)
{
    size_t listed = 0;
    sort_unique(&walk->free);
    for (size_t bin = 0; bin < BINS; bin++) {
        uint64_t head = arena->address + walk->glibc->bins_offset + bin * BIN_BYTES - CHUNK_HEADER,
                 before = head;
        for (uint64_t chunk; (chunk = memory_pointer(walk->memory, before + CHUNK_HEADER)) != head;
             before = chunk) {
            bool is_free = sorted_has(&walk->free, chunk);
            if (is_free && listed++ < walk->free.len &&
                memory_pointer(walk->memory, chunk + CHUNK_HEADER + WORD) == before)
                continue;
            walk_damage(walk, arena,
                        is_free          ? written_after_free(walk, chunk, WORD)
                        : before != head ? written_after_free(walk, before, 0)
                                         : (struct damage){.kind = DAMAGE_FREE_LIST,
                                                           .address = head + CHUNK_HEADER});
            walk_fault(walk, arena, chunk,
                       "a list of free chunks in arena %u is damaged at 0x%llx, likely by a write "
                       "to an object that was freed, or by a wrong size in a header near it",
                       arena->number,
                       (unsigned long long)(is_free ? chunk : before) + CHUNK_HEADER);
            return;
        }
    }
    if (listed != walk->free.len)
        walk_fault(walk, arena, arena->address, "arena %u has %zu free chunks, but lists %zu",
                   arena->number, walk->free.len, listed);
}
