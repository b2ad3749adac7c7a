/* Every live object of a process, as its allocators list them. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "base/notes.h"

/* Objects with headers lie this far apart, or a multiple of it, and end a header before the next.
 */
enum { PACKED_UNIT = 16, PACKED_HEADER = 8, MAX_PACKED_SIZE = 1024 };

/* A run of equal slots. In a packed one they are units, of which each object takes several. */
struct span {
    uint64_t start, size; /* of the first slot */
    uint32_t slots;
    uint32_t first_word; /* of its bits in `live` */
    uint16_t
        rounding; /* an object's size is less than this above its request; 0 for size classes */
    uint8_t allocator; /* an index into `allocators` */
    bool is_packed;
};

struct inventory {
    VEC(struct span) spans; /* in any order */
    u64_vec live;           /* a bit for each slot */
    u64_vec starts;         /* beside that, for packed spans: where an object starts, live or not */
    u64_vec passing;        /* objects that a thread inside an allocator may have in hand */
    name_vec allocators;    /* spans are added for the last of them */
    range_vec list_heads; /* of free chunks, whose links stay behind in memory that is used again */
    u64_vec freed;        /* slots that look live, but wait in a cache */
    u64_vec own;          /* addresses inside the allocators' own objects */
    u64_vec caches;       /* those of `own` through which objects come and go */
    range_vec claimed;    /* all the pages of the allocators, in use or not */
    /* An allocator's cache in TLS has these words, each after a key that looks like a pointer. */
    struct map after_keys;
    note_vec notes;
    uint64_t faults; /* a fingerprint of what a later look might find in order; 0 if nothing */
};

/* Both return the words of its bits, all clear. The second is for one object. */
uint64_t *inventory_add(struct inventory *inventory, uint64_t start, uint64_t size, uint32_t slots);
uint64_t *inventory_add_rounded(struct inventory *inventory, struct range object,
                                uint16_t rounding);
/* For an object with a header. Those of one heap come in address order. */
void inventory_add_chunk(struct inventory *inventory, struct range object, bool is_live);

void inventory_claim(struct inventory *inventory, struct range pages);
void inventory_free(struct inventory *inventory);
