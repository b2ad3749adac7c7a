/* The sampled allocations of Google's tcmalloc. They can be read where its spans cannot. */
#pragma once

#include "heap/tcmalloc/tcmalloc.h"

/* Whether the address has the tag of the allocator's own records. */
static inline bool google_is_metadata(uint64_t address)
{
    return address >> 42 == (address >> 44 << 2 | 3) && address < 1ULL << 48;
}

/* Sets the heap's lists of samples, its period and its state of profiling. */
void google_find_sampling(struct tcmalloc *self, struct module *module, struct range variables);

/* As `each_sample` of struct tcmalloc_family. */
bool google_each_sample(const struct tcmalloc *self, const struct memory *memory, uint64_t list,
                        sample_visitor *visit, void *context);

/* Reads the record of a sampled span. Returns false if it is none, or is of a freed object. `proxy`
 * is set to the ordinary slot that the sample pins, or to 0. */
bool google_read_sample(const struct tcmalloc *self, const struct memory *memory, uint64_t record,
                        struct tcmalloc_sample *sample, uint64_t *proxy);
