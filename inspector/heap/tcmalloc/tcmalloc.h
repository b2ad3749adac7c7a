/* Two allocators are called tcmalloc: that of gperftools, and Google's. They share their design
 * and their terms, but no layout. Each has a file that finds it and walks it. */
#pragma once

#include "heap/radix_map.h"
#include "heap/slabs.h"

enum { MAX_CLASSES = 256, MAX_CACHE_ROOTS = 4, MAX_SAMPLE_DEPTH = 64 };

/* A sampled object that is live. */
struct tcmalloc_sample {
    uint64_t address, requested, allocated;
    uint64_t weight; /* Google's only: how many requested bytes it stands for. */
    uint64_t time;   /* In nanoseconds since 1970, or 0. */
    uint64_t depth, frames[MAX_SAMPLE_DEPTH];
};
typedef void sample_visitor(void *context, const struct tcmalloc_sample *sample);

struct tcmalloc;

struct tcmalloc_family {
    const char *name;
    const char *releases; /* Those that can be read, to follow "can be read are ". */
    /* Fills in the heap's layout and its state of profiling. Returns false if the module does not
     * have this allocator. */
    bool (*find)(struct tcmalloc *self, struct module *module);
    void (*walk)(const struct tcmalloc *self, struct slab_map *map);
    /* Visits the samples on a list, and allocates nothing. Returns false if the list is broken. */
    bool (*each_sample)(const struct tcmalloc *self, const struct memory *memory, uint64_t list,
                        sample_visitor *visit, void *context);
    /* Returns a new string that says how to switch sampling on, to follow "next time, ". */
    char *(*how_to_sample)(const struct tcmalloc *self);

    /* The rest describes a thread's cache. It starts with a list for each class, and each list with
     * its head. The links to other caches lie shortly after the lists. */
    unsigned list_bytes;
    bool (*is_thread_cache)(const struct tcmalloc *self, const struct memory *memory,
                            uint64_t address);
};
extern const struct tcmalloc_family gperftools_family, google_family;

struct tcmalloc {
    struct heap heap;
    const struct tcmalloc_family *family;
    struct radix_map page_map;
    uint32_t sizes[MAX_CLASSES]; /* Of each class; 0 for one that is not used. */
    unsigned classes;            /* The length of the arrays that have an element for each class. */
    uint64_t central, central_stride;      /* The array of records that have the transfer caches. */
    uint64_t cache_roots[MAX_CACHE_ROOTS]; /* Variables that point at a thread's cache. */
    uint64_t cpu_slabs;                    /* Google's only: its TcmallocSlab, or 0. */

    uint64_t samples, peak_samples; /* The heads of their lists, or 0. */
    unsigned sample_layout;         /* Google's only. */
    uint64_t period_variable;       /* Where the sampling period is, or 0. */
    uint64_t period;                /* As it was when the heap was found; 0 if it is not known. */
};

static inline const struct tcmalloc *tcmalloc_of(const struct heap *heap)
{
    return (const struct tcmalloc *)heap;
}

/* The variables around `address`. The linker keeps those of one library together, and Google's take
 * 11 MiB. A search that follows each pointer need go no further. */
static inline struct range tcmalloc_variables_near(struct range variables, uint64_t address)
{
    const uint64_t reach = 16 << 20;
    return (struct range){MAX(variables.start, address - MIN(address, reach)),
                          MIN(variables.end, address + reach)};
}

/* A span that is cut into objects of a class, with its `step` and as many slots as fit. */
static inline struct slab tcmalloc_class_span(const struct tcmalloc *self, struct range pages,
                                              uint64_t record, unsigned class)
{
    uint64_t size = self->sizes[class], smaller = self->sizes[class - 1];
    return (struct slab){.pages = pages,
                         .first = pages.start,
                         .size = size,
                         .step = smaller < size ? size - smaller : size,
                         .record = record,
                         .slots = size ? (uint32_t)MIN((pages.end - pages.start) / size, NONE) : 0};
}

/* A span of one large or sampled object. A size of 0 stands for all of its pages. */
static inline struct slab tcmalloc_single_span(const struct tcmalloc *self, struct range pages,
                                               uint64_t record, uint64_t size)
{
    return (struct slab){.pages = pages,
                         .first = pages.start,
                         .size = size ? size : pages.end - pages.start,
                         .step = size ? MAX(size / 4, 32) : 1ULL << self->page_map.page_shift,
                         .record = record,
                         .slots = 1,
                         .is_single = true};
}
