/* All that the rest of the program knows of an allocator: a row of functions. A new allocator is a
 * folder here and a line in allocators.c.
 *
 * `memory` is the target's, or a copy of it that was made while the target held still. */
#pragma once

#include "heap/census.h"
#include "heap/heap.h"
#include "heap/info.h"
#include "heap/inventory.h"
#include "profile/objects.h"
#include "profile/profile.h"
#include "target/page_cache.h"

/* How to label a heap's samples. */
struct sample_labels {
    const char *heap; /* "" unless the process has several */
    /* The kernel's name of a live thread, or "". */
    const char *(*thread_name)(const void *context, const struct heap *heap, uint64_t uid);
    const void *context;
};

/* Tells the allocator's frames in a stack from the program's. It needs no target. */
struct own_frames {
    bool (*is_library)(const char *path);
    /* For an allocator that is linked into a larger module, whose binary may be null. */
    struct frame_judge *(*open)(struct binary *binary);
    bool (*owns_name)(struct frame_judge *judge, const char *function, const char *file);
    bool (*owns_address)(struct frame_judge *judge, uint64_t link_time_address);
    void (*close)(struct frame_judge *judge);
    /* With no binary: how many frames are likely its, if all stacks start with `shared` alike. */
    uint32_t (*guess_depth)(uint32_t shared);
};

struct profiler {
    struct own_frames frames;
    /* Switches it on for programs that this process starts, unless one of these files has a copy of
     * the allocator that lacks it, and would complain. */
    void (*enable_in_environment)(struct elf_file *const *files, size_t count);
    /* How to get a profile from a program that lacks this allocator. */
    const char *how_to_adopt;
    /* Why a heap that is not PROFILING_ON has no profile. */
    void (*explain)(const struct heap *heap, struct error *why);

    /* Reads from a running process what cannot change, so that a pause need copy only the rest.
     * Null if that is not worth it. As the heap's `learned`, it serves the next three, and one
     * `read`. */
    struct samples *(*learn)(const struct heap *heap, struct page_cache *scratch);
    /* Asks for the pages that `read` needs, and allocates nothing. Unless `thorough`, it may leave
     * out what matters only while a thread is changing the tables. */
    void (*prefetch)(const struct heap *heap, const struct memory *memory, bool thorough);
    /* A quick look at the locks: true if a reading now could not be proved complete. */
    bool (*is_busy)(const struct heap *heap, const struct memory *memory);
    struct samples *(*read)(const struct heap *heap, const struct memory *memory);
    /* For a process that is never stopped. It uses `copy` as it likes. */
    struct samples *(*read_running)(const struct heap *heap, struct page_cache *copy);
    void (*free)(struct samples *samples);

    /* For a core that does not show which allocator it has: a heap that is PROFILING_LOST. */
    struct heap *(*presume)(const struct heap_scope *scope);
    /* Searches all of `memory` for records. If it finds any, the heap is PROFILING_ON. */
    bool (*salvage)(struct heap *heap, const struct memory *memory);

    /* Calls `visit` for each thread that has a name, and that the profiler has a number for. */
    void (*each_thread)(const struct heap *heap,
                        void (*visit)(void *context, const struct thread *thread, uint64_t uid),
                        void *context);
    /* Corrects what the counters get wrong, from parts of the target that no copy holds. */
    void (*correct)(const struct heap *heap, struct samples *samples);
    /* `cached` is the target's memory, for many small reads of a few pages. */
    struct heap_size (*measure)(const struct heap *heap, const struct memory *cached);

    /* Adds one sample for each record, in order, with locations that have no mapping yet. The
     * stacks are moved, not copied, so this can be done once. */
    void (*add_to_profile)(const struct heap *heap, struct samples *samples,
                           const struct sample_labels *labels, struct profile *profile);
    /* Appends the sampled objects that are live, and notes where they disagree with the counters.
     */
    void (*list_objects)(const struct heap *heap, const struct memory *memory,
                         const struct samples *samples, object_vec *objects, note_vec *notes);
};

struct allocator {
    const char *name;
    size_t heap_bytes; /* a copy of that many serves a process that was forked from ours too */
    /* Appends each heap of this allocator, with its layout checked against the target. */
    void (*find)(const struct heap_scope *scope, heap_vec *found);
    void (*describe)(const struct heap *heap, struct heap_info *info);

    /* Why a heap has no census. The four after it are for one that has. */
    void (*explain_no_census)(const struct heap *heap, struct error *why);
    /* Asks for the pages that `count` and `find_address` need, and allocates nothing. Null for an
     * allocator that keeps its records among the objects, and so needs a copy of all. */
    void (*prefetch)(const struct heap *heap, const struct memory *memory);

    void (*count)(const struct heap *heap, const struct memory *memory, struct census *census);
    struct place (*find_address)(const struct heap *heap, const struct memory *memory,
                                 uint64_t address, note_vec *notes);

    /* Adds every object, sampled or not. */
    void (*take_inventory)(const struct heap *heap, const struct memory *memory,
                           struct inventory *inventory);

    const struct profiler *profiler; /* or null */
};

/* Ends with null. */
extern const struct allocator *const allocators[];

/* Replaces `heaps` by those of the allocators that have a profiler, or else of those that have
 * none. Heaps that are profiling come first. */
void heaps_find(const struct heap_scope *scope, bool with_profiler, heap_vec *heaps);
void heaps_free(heap_vec *heaps);
/* The first allocator that has a profiler: stored stacks are taken to be its. */
const struct allocator *allocator_with_profiler(void);

static inline const struct own_frames *own_frames(void)
{
    return &allocator_with_profiler()->profiler->frames;
}
