/* Where all of a process's memory sits: a census of each heap, and the other mappings beside them.
 */
#pragma once

#include "snapshot/snapshot.h"

/* What a mapping is for, where it is no heap's. */
enum area { AREA_STACKS, AREA_FILES, AREA_ANONYMOUS, AREAS };

struct footprint {
    uint64_t mapped;   /* Without guards and reservations, which cannot be accessed. */
    uint64_t resident; /* Only a running process tells. */
    uint64_t written;  /* For a core: an estimate of the pages that are not all zeros. */
};

/* A mapping, or the part of one, that is no heap's. */
struct other_mapping {
    struct range range;
    uint64_t resident;
    const char *name; /* A path, "[stack]" or "[anonymous]". */
};

struct memory_summary {
    census_vec heaps; /* A nested heap comes after its parent. */
    /* Beside the heaps. That of a nested heap is zeros, since its pages count for its parent. */
    VEC(struct footprint) of_heaps;
    struct footprint of_areas[AREAS];
    bool knows_resident;
    VEC(struct other_mapping) others; /* The ten largest, by resident and then by mapped bytes. */
    /* If there are no heaps: the name of the allocator, which we cannot read. */
    const char *unread_allocator;
    finding_vec findings; /* What dominates, already ranked. */
    note_vec notes;       /* Those of the target, of the snapshot and of each heap. */
    struct intern strings;
};

/* Sums up a snapshot that has NEED_CENSUS, and takes the censuses out of it. */
void memory_summary_of_snapshot(struct memory_summary *summary, const struct session *session,
                                struct snapshot *snapshot);

/* Takes such a snapshot and sums it up. If the target has no heap that can be read, the summary
 * has the mappings alone, and is partial. It needs freeing even on failure. */
bool memory_summary_take(struct memory_summary *summary, struct session *session,
                         struct snapshot_request request, struct error *error);

void memory_summary_free(struct memory_summary *summary);

/* The counts of one heap without the blocks that its nested heaps take from it. The own counts of
 * all heaps can be added up, and then have each byte once. */
struct usage memory_summary_own_usage(const struct memory_summary *summary, size_t heap);

/* Returns a new string that tells a heap from the others: "glibc", or "jemalloc 2" where there are
 * several of one allocator. */
char *memory_summary_heap_name(const struct memory_summary *summary, size_t heap);
