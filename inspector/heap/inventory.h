/* Every live object of a process, as its allocators list them.
 *
 * Whoever takes an inventory calls inventory_begin for each allocator, and then that allocator's
 * take_inventory, which adds spans of slots and marks the live ones. The inventory also carries all
 * that the graph must know of an allocator's habits, so that the graph names no allocator.
 *
 * A nested heap, such as a pool, carves its objects out of blocks that it got from a parent heap.
 * It is listed after its parent, and declares each block as well as its own objects:
 *
 *     inventory_add_block(inventory, block);
 *     *inventory_add(inventory, block + HEADER, 32, 10, ROUNDING_TO_WORDS) = 0x7;
 *
 * All zeros is an empty inventory. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/notes.h"
#include "heap/damage.h"

/* In a packed span, objects start a multiple of PACKED_UNIT apart, and each ends PACKED_HEADER
 * bytes before the next starts. MAX_PACKED_SIZE is 64 units, so that one word of bits covers any
 * object. */
enum { PACKED_UNIT = 16, PACKED_HEADER = 8, MAX_PACKED_SIZE = 64 * PACKED_UNIT };
/* The size of an object in an exact span takes this many bits of its entry in `exact`. */
enum { EXACT_SIZE_BITS = 11 };

/* How far a slot's size may lie above the size that the program asked for. Both fields are
 * logarithms to the base 2. The graph decides by them whether a type fits an object. */
struct rounding {
    uint8_t max_shift;   /* the excess is always less than 1 << max_shift */
    uint8_t usual_shift; /* and as a rule less than 1 << usual_shift */
};
#define ROUNDING_TO_WORDS ((struct rounding){3, 3})

/* A run of equal slots. The slots of a packed span are units, of which each object takes several.
 */
struct span {
    uint64_t start, size; /* of the first slot */
    uint64_t first_bit;   /* of its slots in `live` and in `starts` */
    uint32_t slots;
    uint32_t allocator; /* an index into `allocators` */
    struct rounding rounding;
    bool is_packed;
    /* It is packed, but only its live objects have starts, and their sizes are in `exact`. */
    bool is_exact;
    /* The allocator links free chunks by their headers, each of which overlaps the last word of the
     * object before it. Such links stay behind in memory that is used again. */
    bool has_boundary_tags;
};
typedef VEC(struct span) span_vec;

/* An object of a parent heap that a nested heap has carved up. */
struct nested_block {
    uint64_t address;
    uint32_t allocator; /* that of the nested heap */
};

/* An object that a pool owns, whatever else points at it. */
struct pool_block {
    uint64_t address; /* anywhere in the object */
    uint32_t pool;    /* an index into `pool_names` */
};

struct inventory {
    name_vec allocators; /* spans and blocks belong to the last one that was begun */
    span_vec spans;      /* in any order */
    u64_vec live;        /* a bit for each slot */
    u64_vec starts; /* for packed spans: a bit for each unit where an object starts, live or not */
    u64_vec
        exact; /* for each object of an exact span: its first unit, and its size in the low bits */
    VEC(struct nested_block) blocks;

    /* An allocator appends to the following directly. Each may stay empty. */
    u64_vec freed;     /* slots that look live, but wait in a cache */
    u64_vec own;       /* addresses inside the allocators' own objects, which are not counted */
    u64_vec caches;    /* those of `own` that are a thread's cache of free objects */
    u64_vec in_flight; /* objects that a thread inside an allocator may be handing over */
    range_vec likely_freed; /* words in slots that count as free on the strength of their looks */
    range_vec list_heads;   /* where the links of free chunks point, if not at a boundary tag */
    VEC(struct pool_block) pool_blocks;
    struct intern pool_names; /* each is shown as a holder */
    /* A lookup cache in TLS may hold keys that look like pointers into the heap. A thread-local
     * word is such a key for certain if the word after it is in `after_keys`. It may be one if it
     * is a multiple of `key_alignment`, unless that is 0. */
    struct map after_keys;
    uint64_t key_alignment;

    range_vec claimed; /* all the pages of the allocators, in use or not; they hold no roots */
    damage_vec damage; /* in any order; each also needs a note if it makes a figure wrong */
    note_vec notes;
    uint64_t faults; /* a fingerprint of what a later look might find in order; 0 if nothing */
};

/* Starts the objects of an allocator, of which there may be any number. Heaps of one allocator that
 * follow one another are counted together. The name must outlast every result of the graph. */
void inventory_begin(struct inventory *inventory, const char *allocator);

/* Adds `slots` slots of `size` bytes, side by side from `start`. Returns their bits, all clear: the
 * caller sets bit i % 64 of word i / 64 if slot i is live. The pointer lasts until the next
 * addition. */
uint64_t *inventory_add(struct inventory *inventory, uint64_t start, uint64_t size, uint32_t slots,
                        struct rounding rounding);

/* Adds the usable bytes of a chunk with boundary tags. Small chunks that come in address order
 * share a packed span, so free ones must be added too. */
void inventory_add_chunk(struct inventory *inventory, struct range object, bool is_live,
                         struct rounding rounding);

/* Adds a live object of an allocator that knows what size was asked for. The object starts at a
 * multiple of PACKED_UNIT. Small objects that come in address order share an exact span. */
void inventory_add_exact(struct inventory *inventory, struct range object);

/* Declares that the current allocator carves up the live object around `address`, which belongs to
 * an allocator that was begun earlier. That object then no longer counts, and the current
 * allocator's spans may lie in it. Whatever those spans leave of the block, such as its header, is
 * scanned as a root, so that nothing looks lost because the block is gone. If no live object lies
 * at the address, as with a block from mmap, the call has no effect. */
void inventory_add_block(struct inventory *inventory, uint64_t address);

/* Declares pages as an allocator's, so that they are not scanned for roots. */
void inventory_claim(struct inventory *inventory, struct range pages);

/* Counts each slot around one of these sorted addresses as live, unless its span is packed or has
 * boundary tags. In a torn copy the allocator's record of such a slot may be older than the pointer
 * to it. */
void inventory_revive(struct inventory *inventory, const u64_vec *addresses);

/* Leaves the inventory empty. */
void inventory_free(struct inventory *inventory);

/* The spans of all heaps as one heap, in which each byte counts once. */
struct flat_inventory {
    span_vec spans;         /* in address order, and disjoint; their bits are the inventory's */
    range_vec block_rests;  /* what those leave of the nested heaps' blocks, in address order */
    uint64_t overlaps;      /* how many spans were left out because they overlap an earlier one */
    uint64_t first_overlap; /* where the first of those starts */
};

/* Replaces each declared block by the objects in it. Spans that no address space could hold are
 * left out. The caller frees both vectors of the result. */
struct flat_inventory inventory_flatten(const struct inventory *inventory);

/* The bits of a span's slots from 64 * `word` on. `bits` is the inventory's `live` or `starts`. */
uint64_t span_bits(const u64_vec *bits, const struct span *span, uint32_t word);
