#include "heap/musl/walk.h"

#include "base/sort.h"
#include "base/window.h"

enum { UNIT = 16, IN_BAND = 4, MAP_UNIT = 4096, SIZE_CLASSES = 48, SINGLE_CLASS = 63 };
enum { AREA_HEADER = 24, METAS_IN_AREA = 101 };
/* Each level of groups is several times larger than the one inside it. */
enum { MAX_NESTING = 8 };
/* Besides a count of spare bytes, the top bits of an object's third-last header byte may say one of
 * these. The whole byte is FREED_MARK once free() has begun. */
enum { SPARE_IS_AT_END = 5, HOLDS_GROUP = 6, STARTS_FURTHER_IN = 7, FREED_MARK = 0xff };

struct meta {
    uint64_t prev, next, group;
    uint32_t avail_mask, freed_mask;
    uint64_t last_index : 5, is_freeable : 1, size_class : 6, map_units : 52;
};

struct group {
    uint64_t address, meta;
    uint64_t stride, mapped_bytes;
    uint32_t slots, free_mask;
    bool is_nested, is_single, is_visited;
};

struct walker {
    struct musl_walk *walk;
    struct window window;
    VEC(struct group) groups;
    u64_vec busy; /* Sorted: the words in the hands of the threads that may be in malloc or free. */
};

/* The size of each class's slots, in units. */
static const uint16_t class_units[SIZE_CLASSES] = {
    1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
    36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
    584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};

static void add_group(struct walker *self, uint64_t address, const struct meta *meta)
{
    struct group group = {.address = meta->group,
                          .meta = address,
                          .mapped_bytes = (uint64_t)meta->map_units * MAP_UNIT,
                          .slots = meta->last_index + 1U,
                          .free_mask = meta->avail_mask | meta->freed_mask,
                          .is_nested = !meta->map_units && meta->is_freeable,
                          .is_single = meta->size_class == SINGLE_CLASS};
    bool fills_mapping = group.slots == 1 && group.mapped_bytes;
    group.stride = fills_mapping ? group.mapped_bytes - UNIT
                                 : UNIT * (uint64_t)class_units[meta->size_class % SIZE_CLASSES];
    uint64_t size = MAX(UNIT + group.slots * group.stride, group.mapped_bytes);
    const struct mappings *mappings = &self->walk->log.heap->scope->target->mappings;
    if (group.address % UNIT || (!fills_mapping && meta->size_class >= SIZE_CLASSES) ||
        size >= ADDRESS_LIMIT || (group.mapped_bytes && size > group.mapped_bytes) ||
        !mappings_find(mappings, group.address) ||
        !mappings_find(mappings, group.address + size - 1))
        fault_log_add(&self->walk->log, "record of a group", address);
    else
        vec_push(&self->groups, group);
}

static void list_groups(struct walker *self)
{
    struct musl_walk *walk = self->walk;
    const struct musl *musl = (const struct musl *)walk->log.heap;
    uint64_t secret = memory_pointer(walk->memory, musl->heap.anchor);
    struct {
        uint64_t check, next, count;
        struct meta metas[METAS_IN_AREA];
    } area;
    CLEANUP(map_free) struct map seen = {0};
    for (uint64_t at = memory_pointer(walk->memory, musl->first_area); at; at = area.next) {
        if (at % AREA_BYTES || !map_add(&seen, at) ||
            !memory_read(walk->memory, at, &area, sizeof area) || area.check != secret) {
            fault_log_add(&walk->log, "meta area", at);
            return;
        }
        vec_push(&walk->areas, {at, at + AREA_BYTES});
        for (size_t i = 0; i < METAS_IN_AREA; i++)
            if (area.metas[i].group)
                add_group(self, at + AREA_HEADER + i * sizeof *area.metas, &area.metas[i]);
    }
}

/* The four bytes before an object. */
struct header {
    uint8_t is_far; /* The offset takes 32 bits, and lies before this. */
    uint8_t index : 5, spare : 3;
    uint16_t offset; /* From the group's first slot, in units. */
};

static bool read_header(struct walker *self, uint64_t object, struct header *header)
{
    return memory_read(&self->window.memory, object - IN_BAND, header, sizeof *header);
}

static uint64_t read_number(struct walker *self, uint64_t address, size_t size)
{
    uint64_t value;
    return memory_uint(&self->window.memory, address, size, &value) ? value : UINT64_MAX;
}

static bool is_freed_mark(struct header header)
{
    return (header.spare << 5 | header.index) == FREED_MARK;
}

/* An overflow of the object that was visited last would have written to `address` first. */
static void log_overflow(struct walker *self, const struct musl_slot *slot, uint64_t address,
                         struct range object)
{
    if (!slot->is_busy)
        fault_log_damage(&self->walk->log, self->walk->memory,
                         (struct damage){DAMAGE_HEADER, EXCUSE_NONE, address, object, {0}});
}

/* Reads the size, and checks the zeros that musl puts after the object and after its slot. */
static void read_end(struct walker *self, struct musl_slot *slot, uint64_t spare)
{
    uint64_t end = slot->object.end;
    if (spare == SPARE_IS_AT_END)
        spare = read_number(self, end - 4, 4);
    if (spare > end - slot->object.start) {
        log_overflow(self, slot, end - 4, slot->object);
        return;
    }
    slot->object.end = MAX(end - spare, slot->object.start + 1);
    if (read_number(self, end - spare, 1))
        log_overflow(self, slot, end - spare, slot->object);
    else if (!slot->is_single && read_number(self, end, 1))
        log_overflow(self, slot, end, slot->object);
}

/* Finds the object in a slot that is taken. Where the header makes no sense, all of the slot counts
 * as the object, so that no pointer in it is missed. */
static void read_slot(struct walker *self, const struct group *group, uint32_t index,
                      struct range before, struct musl_slot *slot)
{
    struct header header = {0};
    uint64_t start = slot->range.start, end = slot->range.end - IN_BAND;
    slot->object = (struct range){start, end};
    bool is_read = read_header(self, start, &header);
    if (is_read && header.spare == STARTS_FURTHER_IN && !is_freed_mark(header)) {
        start += UNIT * (uint64_t)header.offset;
        /* The 16 bits wrap around for an alignment above 1 MiB. */
        while (start + (UNIT << 16) < end && read_header(self, start, &header) && !header.is_far &&
               header.offset != (start - group->address - UNIT) / UNIT)
            start += UNIT << 16;
        is_read = start < end && read_header(self, start, &header);
    }
    uint64_t offset = header.is_far ? read_number(self, start - 8, 4) : header.offset;
    if (is_read && is_freed_mark(header) && !header.offset) {
        slot->use = MUSL_FREE;
    } else if (!is_read || header.index != index || header.spare > HOLDS_GROUP ||
               offset != (start - group->address - UNIT) / UNIT) {
        log_overflow(self, slot, slot->range.start - IN_BAND, before);
    } else {
        slot->object.start = start;
        if (header.spare == HOLDS_GROUP)
            slot->use = MUSL_NESTED;
        else
            read_end(self, slot, header.spare);
    }
}

/* The group that lies in a slot, or null. */
static struct group *group_in(const struct walker *self, struct range slot)
{
    size_t rank = vec_rank(&self->groups, address, slot.start - 1);
    struct group *group = rank < self->groups.len ? &self->groups.at[rank] : NULL;
    return group && group->is_nested && !group->is_visited &&
                   group->address + UNIT + group->slots * group->stride <= slot.end
               ? group
               : NULL;
}

static void walk_group(struct walker *self, struct group *group, unsigned depth)
{
    struct range before = {0};
    size_t word = lower_bound(self->busy.at, self->busy.len, group->address);
    bool is_busy = sorted_has(&self->busy, group->meta) ||
                   (word < self->busy.len &&
                    self->busy.at[word] <= group->address + UNIT + group->slots * group->stride);
    group->is_visited = true;
    for (uint32_t i = 0; i < group->slots; i++) {
        uint64_t start = group->address + UNIT + i * group->stride;
        struct musl_slot slot = {.use = group->free_mask >> i & 1 ? MUSL_FREE : MUSL_LIVE,
                                 .range = {start, start + group->stride},
                                 .is_busy = is_busy,
                                 .is_first = !i,
                                 .is_single = group->is_single};
        /* The records prove a nested group, whatever has become of the slot's header. */
        struct group *nested =
            slot.use == MUSL_LIVE && depth < MAX_NESTING ? group_in(self, slot.range) : NULL;
        if (nested)
            slot.use = MUSL_NESTED;
        else if (slot.use == MUSL_LIVE)
            read_slot(self, group, i, before, &slot);
        self->walk->visit(self->walk->context, &slot);
        if (nested)
            walk_group(self, nested, depth + 1);
        before = slot.use == MUSL_LIVE ? slot.object : (struct range){0};
    }
}

/* malloc takes a slot first, and writes the header after it has let go of its lock, which may wake
 * another thread. Till then it knows the slot by its group. A thread that has crashed by itself was
 * in no such step. */
static void list_busy_words(struct walker *self)
{
    enum { WORDS_OF_MALLOCS_FRAMES = 16 };
    const struct heap *heap = self->walk->log.heap;
    const struct target *target = heap->scope->target;
    bool has_crashed =
        target->signal == SIGSEGV || target->signal == SIGILL || target->signal == SIGBUS;
    vec_each (thread, &target->threads) {
        bool wakes = thread_wakes_another(thread, target->machine);
        if ((has_crashed && thread == target->threads.at) ||
            !(wakes || thread_runs_in_module(thread, heap)))
            continue;
        vec_append(&self->busy, thread->registers, MAX_REGISTERS);
        for (uint64_t i = 0; i < WORDS_OF_MALLOCS_FRAMES; i++)
            vec_push(&self->busy,
                     memory_pointer(self->walk->memory, thread->in_stack + sizeof i * i));
    }
    sort_unique(&self->busy);
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct group *)left)->address, ((const struct group *)right)->address);
}

void musl_walk(struct musl_walk *walk)
{
    struct walker self = {.walk = walk};
    uint64_t covered = 0;
    window_open(&self.window, walk->memory);
    list_busy_words(&self);
    list_groups(&self);
    vec_sort(&self.groups, by_address);
    vec_each (group, &self.groups) {
        if (group->is_visited)
            continue;
        if (group->is_nested || group->address < covered) {
            fault_log_add(&walk->log, "record of a group", group->meta);
            continue;
        }
        covered = group->address + MAX(group->mapped_bytes, UNIT + group->slots * group->stride);
        vec_push(group->mapped_bytes ? &walk->mapped : &walk->donated, {group->address, covered});
        walk_group(&self, group, 0);
    }
    vec_free(&self.groups);
    vec_free(&self.busy);
}

void musl_walk_free(struct musl_walk *walk)
{
    fault_log_free(&walk->log);
    vec_free(&walk->mapped);
    vec_free(&walk->donated);
    vec_free(&walk->areas);
}
