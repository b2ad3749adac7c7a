#include "heap/glibc/troubles.h"

#include "base/text.h"

enum { FIRST_MMAP_THRESHOLD = 128 << 10, MIN_IDLE_IN_SPARSE = 512 << 10, MIN_SPARSE = 4 };

static struct short_text size(uint64_t bytes)
{
    return human_bytes((double)bytes);
}

/* malloc_trim merges the fast bins, and then gives back the whole pages of free chunks. */
static char *describe_pinned(const struct walk *walk, struct idle all)
{
    AUTO_FREE char *cure =
        2 * all.in_whole_pages >= all.pinned
            ? text_format("malloc_trim(0) would give back about %s", size(all.in_whole_pages).text)
        : 2 * all.in_fast_bins >= all.pinned
            ? text_copy("most of it is small chunks that have not been merged")
            : text_copy("most of it lies in gaps smaller than a page, which cannot be given back "
                        "until their neighbours are freed");
    bool is_for_threshold = walk->settings.mmap_threshold > FIRST_MMAP_THRESHOLD &&
                            2 * all.in_large_chunks >= all.pinned;
    AUTO_FREE char *threshold =
        is_for_threshold
            ? text_format(" The mmap threshold stands at %s; MALLOC_MMAP_THRESHOLD_=%d keeps large "
                          "blocks out of the heaps.",
                          size(walk->settings.mmap_threshold).text, FIRST_MMAP_THRESHOLD)
            : text_copy("");
    return text_format(
        "%s is free, but pinned below the top of glibc's heaps by the objects above it; %s.%s",
        size(all.pinned).text, cure, threshold);
}

/* One arena would have needed the largest of them in any case. */
static void add_sparse_arenas(struct census *census, const struct walk *walk, const idle_vec *idle)
{
    uint64_t count = 0, bytes = 0, largest = 0;
    for (size_t i = 0; i < MIN(idle->len, walk->arenas.len); i++) {
        uint64_t unused = idle->at[i].pinned + idle->at[i].top;
        if (unused < MIN_IDLE_IN_SPARSE || 2 * unused < walk->arenas.at[i].tail.bytes)
            continue;
        count++;
        bytes += unused;
        largest = MAX(largest, unused);
    }
    if (count >= MIN_SPARSE && bytes >= 2 * largest)
        vec_push(&census->troubles,
                 {(double)bytes,
                  text_format("%llu of glibc's %zu arenas are sparse: they keep %s free that no "
                              "other arena can use; MALLOC_ARENA_MAX=2 lets the threads share it.",
                              (unsigned long long)count, walk->arenas.len, size(bytes).text)});
}

void troubles_add(struct census *census, const struct walk *walk, const idle_vec *idle)
{
    struct idle all = {0};
    vec_each (each, idle)
        all = (struct idle){all.top + each->top, all.pinned + each->pinned,
                            all.in_whole_pages + each->in_whole_pages,
                            all.in_fast_bins + each->in_fast_bins,
                            all.in_large_chunks + each->in_large_chunks};
    add_sparse_arenas(census, walk, idle);
    vec_push(&census->troubles, {(double)all.pinned, describe_pinned(walk, all)});
    /* It leaves the tops of the other arenas alone. */
    bool is_main_top = idle->len && 2 * idle->at->top > all.top;
    vec_push(&census->troubles,
             {(double)all.top,
              text_format("%s is free at the top of glibc's heaps%s.", size(all.top).text,
                          is_main_top ? "; malloc_trim(0) would give most of it back" : "")});
}
