#include "heap/glibc/findings.h"

#include "base/text.h"

/* M_MMAP_THRESHOLD starts at this, and rises each time that the program frees a mapped chunk. */
enum { FIRST_MMAP_THRESHOLD = 128 << 10 };
/* Every arena keeps up to 128 KiB at its top, so an arena counts as sparse only well above that.
 * Fewer than four sparse arenas are no reason to limit their number. */
enum { MIN_IDLE_IN_SPARSE = 512 << 10, MIN_SPARSE_ARENAS = 4 };
/* Any small program has less free memory than this, and no cure is worth trying for it. */
enum { MIN_WORTH_A_CURE = 1 << 20 };

static struct short_text size(uint64_t bytes)
{
    return human_bytes((double)bytes);
}

/* Takes over the strings. */
static void add(struct census *census, const char *code, uint64_t bytes, char *sentence,
                char *advice)
{
    if (bytes >= MIN_WORTH_A_CURE) {
        findings_add(&census->findings, (struct finding){.code = code,
                                                         .bytes = (double)bytes,
                                                         .sentence = sentence,
                                                         .advice = advice});
        return;
    }
    alloc_free(sentence);
    alloc_free(advice);
}

/* malloc_trim merges the fast bins, and then gives back the whole pages of free chunks. */
static void add_pinned(struct census *census, const struct walk *walk, struct idle all)
{
    const char *remark = "; most of it lies in gaps smaller than a page, which cannot be given "
                         "back until their neighbours are freed";
    char *advice = NULL;
    if (2 * all.in_whole_pages >= all.pinned) {
        remark = "";
        advice =
            text_format("malloc_trim(0) would give back about %s.", size(all.in_whole_pages).text);
    } else if (2 * all.in_fast_bins >= all.pinned) {
        remark = "; most of it is small chunks that have not been merged";
    }
    if (walk->settings.mmap_threshold > FIRST_MMAP_THRESHOLD &&
        2 * all.in_large_chunks >= all.pinned)
        text_append(&advice, " ",
                    "The mmap threshold stands at %s; MALLOC_MMAP_THRESHOLD_=%d keeps large blocks "
                    "out of the heaps.",
                    size(walk->settings.mmap_threshold).text, FIRST_MMAP_THRESHOLD);
    add(census, "pinned", all.pinned,
        text_format("%s is free, but pinned below the top of glibc's heaps by the objects above "
                    "it%s.",
                    size(all.pinned).text, remark),
        advice);
}

/* A single arena would have needed the largest of them in any case. */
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
    if (count >= MIN_SPARSE_ARENAS && bytes >= 2 * largest)
        add(census, "sparse_arenas", bytes,
            text_format("%llu of glibc's %zu arenas are sparse: they keep %s free that no other "
                        "arena can use.",
                        (unsigned long long)count, walk->arenas.len, size(bytes).text),
            text_copy("MALLOC_ARENA_MAX=2 lets the threads share it."));
}

void glibc_findings_add(struct census *census, const struct walk *walk, const idle_vec *idle)
{
    struct idle all = {0};
    vec_each (each, idle)
        all = (struct idle){all.top + each->top, all.pinned + each->pinned,
                            all.in_whole_pages + each->in_whole_pages,
                            all.in_fast_bins + each->in_fast_bins,
                            all.in_large_chunks + each->in_large_chunks};
    add_sparse_arenas(census, walk, idle);
    add_pinned(census, walk, all);

    /* malloc_trim leaves the tops of all but the main arena alone. */
    bool is_main_top = idle->len && 2 * idle->at->top > all.top;
    add(census, "free_top", all.top,
        text_format("%s is free at the top of glibc's heaps.", size(all.top).text),
        is_main_top ? text_copy("malloc_trim(0) would give most of it back.") : NULL);
    uint64_t cached = usage_of_class(census->terms, &census->total, MEMORY_CACHED);
    add(census, "thread_caches", cached,
        text_format("Thread caches hold %s of freed objects.", size(cached).text),
        text_copy("A lower glibc.malloc.tcache_count in GLIBC_TUNABLES holds less."));
}
