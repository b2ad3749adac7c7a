/* All that the rest of the program knows of an allocator: a row of functions.
 *
 * A new allocator is one file that fills a `struct allocator`, and one row in allocators.c. It then
 * gets a census, holders, types and leaks. tests/unit/toy_allocators.h is a complete example.
 *
 * A function that takes `memory` reads the target through that alone. It may be the target's own
 * memory, or a copy that was made while the target held still. Whatever it holds is untrusted. */
#pragma once

#include "heap/census.h"
#include "heap/heap.h"
#include "heap/info.h"
#include "heap/inventory.h"
#include "heap/own_frames.h"
#include "profile/objects.h"
#include "profile/profile.h"
#include "target/page_cache.h"

/* How to label the samples of a heap. */
struct sample_labels {
    const char *heap; /* The name of the heap, or "" unless the process has several. */
    /* Returns the kernel's name for the live thread that the profiler numbers `uid`, or "". */
    const char *(*thread_name)(const void *context, const struct heap *heap, uint64_t uid);
    const void *context;
};

/* The part of an allocator that records where sampled objects were allocated. `learn`, `is_busy`,
 * `salvage`, `each_thread` and `correct` may be null. So may `presume` and the advice on getting
 * the allocator, in all profilers but the first. */
struct profiler {
    /* Switches profiling on for the programs that this process starts. It leaves a setting alone if
     * one of the files has a copy of the allocator that lacks a profiler, and would complain. */
    void (*enable_in_environment)(struct elf_file *const *files, size_t count);
    /* Advice that follows "to get a profile next time, " for a program without this allocator. A
     * static program has no dynamic linker to preload it with. */
    const char *how_to_preload, *how_to_link;
    /* Phrases for a profile that is far from the heap's size. The second follows "allocated ". */
    const char *how_to_sample_more, *why_unsampled;
    /* Says why a heap that is not PROFILING_ON has no profile, and what to do about it. */
    void (*explain)(const struct heap *heap, struct error *why);

    /* Reads from a running process the records that cannot change, so that a pause need copy only
     * the rest. Returns null if there are too few to be worth it. The caller stores the result as
     * the heap's `learned`, where it serves `prefetch`, `is_busy` and one `read`. */
    struct samples *(*learn)(const struct heap *heap, struct page_cache *scratch);
    /* Asks `memory` for the pages that `read` needs, and allocates nothing. Unless `thorough`, it
     * may leave out pages that matter only while a thread is changing the tables. */
    void (*prefetch)(const struct heap *heap, const struct memory *memory, bool thorough);
    /* Takes a quick look at the locks. True means that a reading now could not be proved whole. */
    bool (*is_busy)(const struct heap *heap, const struct memory *memory);
    /* Reads all records of a target that holds still. It never fails: the result says whether it is
     * complete, and has notes on any damage. `free` releases it. */
    struct samples *(*read)(const struct heap *heap, const struct memory *memory);
    /* Does the same for a process that is never stopped. It overwrites what is in `scratch`. */
    struct samples *(*read_running)(const struct heap *heap, struct page_cache *scratch);
    void (*free)(struct samples *samples);

    /* Makes a heap that is PROFILING_LOST, for a core that does not show which allocator it has. */
    struct heap *(*presume)(const struct heap_scope *scope);
    /* Searches all of `memory` for records, and returns whether it found any. If it did, the heap
     * is PROFILING_ON, and the next `read` includes them. */
    bool (*salvage)(struct heap *heap, const struct memory *memory);

    /* Calls `visit` for each thread that has a name, and that the profiler has a number for. */
    void (*each_thread)(const struct heap *heap,
                        void (*visit)(void *context, const struct thread *thread, uint64_t uid),
                        void *context);
    /* Corrects what the counters get wrong. It reads the target itself, since no copy has that. */
    void (*correct)(const struct heap *heap, struct samples *samples);
    /* Measures the heap's live bytes, sampled or not. `cached` suits many small reads. */
    struct heap_size (*measure)(const struct heap *heap, const struct memory *cached);

    /* Adds one sample for each record, in order, with locations that have no mapping yet. The
     * stacks are moved out of `samples`, so this can be done only once. */
    void (*add_to_profile)(const struct heap *heap, struct samples *samples,
                           const struct sample_labels *labels, struct profile *profile);
    /* Appends the sampled objects that are live, and notes where they disagree with the counters.
     */
    void (*list_objects)(const struct heap *heap, const struct memory *memory,
                         const struct samples *samples, object_vec *objects, note_vec *notes);
};

struct allocator {
    const char *name;
    const struct census_terms *terms;
    /* The size of its own struct for a heap. `watch` copies that many bytes to another process of
     * ours, so the struct must own no memory but for what `struct heap` has. */
    size_t heap_bytes;

    /* Appends each heap of this allocator to `heaps`, with its layout checked against the target.
     * The list already has the heaps of the allocators in earlier rows. A heap that lies inside
     * objects of one of those names it as its `parent`; heaps_locate helps to tell. */
    void (*find)(const struct heap_scope *scope, heap_vec *heaps);
    /* If this is set, the heaps of a running process are kept from one snapshot to the next, for
     * as long as its modules stay the same and each heap is proved. */
    bool is_slow_to_find;
    /* Set for pools whose inventory only says which objects of their parent they own. */
    bool lists_no_objects;
    /* Optional. Adds to `info` what the `info` command shows of the heap's version and layout. */
    void (*describe)(const struct heap *heap, struct heap_info *info);
    /* Says why a heap has no census. It may be null if `find` gives each heap one. */
    void (*explain_no_census)(const struct heap *heap, struct error *why);

    /* The next four are called only for a heap that has a census. None of them fails: what cannot
     * be read becomes a note of a partial level. */

    /* Asks `memory` for the pages that `count` and `find_address` need, and allocates nothing. It
     * is null for an allocator that keeps its records among the objects; a pause then copies all
     * that the process has written. */
    void (*prefetch)(const struct heap *heap, const struct memory *memory);
    /* Counts each byte of the heap into a cell of the census, and claims the heap's pages. It then
     * calls census_add_up, and may add findings of its own. */
    void (*count)(const struct heap *heap, const struct memory *memory, struct census *census);
    /* Says what lies at an address. The kind is PLACE_OUTSIDE if that is not this heap's. */
    struct place (*find_address)(const struct heap *heap, const struct memory *memory,
                                 uint64_t address, note_vec *notes);
    /* Adds every object of the heap to the inventory, sampled or not, and claims its pages. */
    void (*take_inventory)(const struct heap *heap, const struct memory *memory,
                           struct inventory *inventory);

    const struct own_frames *frames; /* Null for one that is part of the C library. */
    const struct profiler *profiler; /* Null if it has none. */
};

/* The allocators that the program reads. The list ends with null. An allocator whose heaps may lie
 * inside another's objects comes after that one. */
extern const struct allocator *const allocators[];

/* Returns a new string that names the allocators of a list, without the pools at its end, such as
 * "jemalloc or glibc". */
char *allocators_list(const struct allocator *const *list);

/* Looks for the heaps of each allocator in the scope, and replaces `heaps` by them. They are in the
 * order of their allocators, and those of one allocator that are profiling come first. With
 * `keeps_proved`, the proved heaps of an allocator that is slow to find stay as they are. */
void heaps_find(const struct heap_scope *scope, bool keeps_proved, heap_vec *heaps);
void heaps_free(heap_vec *heaps);

/* Returns the innermost heap that has the address, or null, and says what lies there in `place`. */
const struct heap *heaps_locate(const heap_vec *heaps, const struct memory *memory,
                                uint64_t address, struct place *place);

/* The first allocator that has a profiler. It is the one to advise for a program without any. */
const struct allocator *allocator_with_profiler(void);
