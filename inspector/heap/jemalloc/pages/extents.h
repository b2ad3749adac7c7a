/* Every run of pages that jemalloc manages, from its page map. The arenas' own lists will not do:
 * they link neither full slabs nor large extents. The cost follows the number of extents. */
#pragma once

#include "heap/jemalloc/jemalloc.h"

enum extent_state { EXTENT_ACTIVE, EXTENT_DIRTY, EXTENT_MUZZY, EXTENT_RETAINED, EXTENT_IN_TRANSIT };
enum { MOST_SIZE_CLASSES = 256 };

struct extent {
    uint64_t record;
    struct range pages;
    enum extent_state state;
    unsigned arena, size_class;
    bool is_slab;
    /* The rest is for active extents. */
    uint64_t address;       /* of the object, or of a slab's first region */
    uint64_t usable;        /* bytes in each object */
    uint64_t regions, used; /* both 1 unless it is a slab */
    uint64_t tctx;          /* may be stale */
    uint64_t time, requested;
};

struct extent_reader {
    struct reader reader;
    uint64_t page_size, large_pad;
    uint64_t class_size[MOST_SIZE_CLASSES];
    unsigned classes, small_classes;
    const struct target *target; /* for its threads */
};

/* For a heap that has a census. */
void extent_reader_open(struct extent_reader *pages, const struct heap *heap,
                        const struct memory *memory);

/* False if the record is unreadable or impossible. */
bool extent_read(const struct extent_reader *pages, uint64_t record, struct extent *extent);

struct extent_losses {
    uint64_t extents, bytes; /* whose records are unreadable, or disagree with the map */
    bool map_is_unreadable;
};

typedef void extent_visitor(void *context, const struct extent *extent);

/* Visits each extent once, in no useful order. */
struct extent_losses extents_each(const struct extent_reader *pages, extent_visitor *visit,
                                  void *context);

bool extent_region_is_free(const struct extent_reader *pages, const struct extent *slab,
                           uint64_t region);

/* What the extent adds to stats.allocated, which differs from its usable bytes only for a small
 * object that was sampled. */
uint64_t extent_counted_bytes(const struct extent_reader *pages, const struct extent *extent);

/* Asks the memory for the pages that extents_each will read. It allocates nothing. */
void extents_prefetch(const struct extent_reader *pages);
