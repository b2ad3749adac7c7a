/* The inside of snapshot_take. An attempt has two steps: copy.c copies pages, during a pause if
 * there is one, and read.c makes sense of the copy afterwards. retry.c repeats both until the
 * result is consistent.
 *
 * There are two kinds of copy. The page cache has only the pages that an allocator asks for, which
 * keeps a pause below a millisecond. The memory copy has every page that the process has written.
 */
#pragma once

#include "snapshot/snapshot.h"

struct attempt {
    struct session *session;
    const struct snapshot_request *request;
    struct snapshot *snapshot;
    bool pauses;      /* The process is stopped for each copy. */
    bool uses_cache;  /* Some heap is read from the page cache. */
    bool copies_all;  /* The memory copy is filled. */
    range_vec cached; /* The pages of the heaps in the page cache, which the memory copy skips. */

    bool has_room;        /* The memory copy can take every page. */
    double exact_seconds; /* How long a pause is expected to be that reads all pages. */
    bool is_exact;        /* The last pause has read all pages. */
    bool is_whole;        /* The last pause has found all the groups of pages. */

    unsigned copies; /* How many have been read so far. */
    unsigned stops;  /* How many pauses there have been, with or without a copy. */
    double last_pause;
    bool is_thorough; /* Also copy the pages that matter only while the tables are changing. */
    bool insists;     /* Copy even if a thread holds the profiler's lock. */
};

static inline bool attempt_needs(const struct attempt *attempt, unsigned needs)
{
    return attempt->snapshot->needs & needs;
}

/* The seconds for which the process may still be stopped. */
static inline double attempt_time_left(const struct attempt *attempt)
{
    return attempt->request->budget->limit - attempt->request->budget->spent;
}

/* copy.c */

enum copy_result {
    COPY_DONE,
    COPY_SKIPPED, /* A thread held the profiler's lock, so the process was let go at once. */
    COPY_FAILED,
};
enum copy_result copy_once(struct attempt *attempt, struct error *error);

/* chosen_pages.c */

/* Lists the pages for the page cache again, since the tables may have changed. */
void copy_dry_run(struct attempt *attempt);

/* Fills the page cache with the pages for these needs. It allocates nothing. */
void copy_pages(struct session *session, const struct snapshot *snapshot, unsigned needs,
                bool thorough);

/* whole_copy.c */

/* Does all that can be done while the process runs: it makes room, copies every page, and learns
 * which of them change. It fails if a pause is wanted, and there is no room for the copy. */
bool whole_copy_prepare(struct attempt *attempt, struct error *error);
/* Brings the copy up to date during a pause: all of it if there is time, and otherwise the roots
 * and the busiest pages. */
enum copy_result whole_copy_take_held(struct attempt *attempt, double deadline,
                                      struct error *error);
/* After the pause, finds the pages that are uncertain, and notes it if the copy is not exact. */
void whole_copy_check(struct attempt *attempt);
/* Makes the copy of a process that is never stopped. */
void whole_copy_take_running(struct attempt *attempt);
/* Whether the budget has time for another exact copy. */
bool whole_copy_can_be_exact(const struct attempt *attempt);

/* read.c */

/* What is wrong with a copy. A fingerprint is 0 if nothing is. */
struct faults {
    bool lacks_samples;  /* Some records of a profiler may be missing. */
    uint64_t of_samples; /* The fingerprint of the records that were unusable. */
    uint64_t of_heaps;   /* The fingerprint of what is wrong with the censuses or the inventory. */
};

/* Reads from the copy all that the snapshot needs, in place of what an earlier copy gave. */
struct faults read_copy(struct attempt *attempt);
/* Each of these replaces one part of the snapshot. */
void read_samples(struct session *session, struct snapshot *snapshot, bool is_running);
void read_censuses(struct snapshot *snapshot);
void read_inventory(struct snapshot *snapshot);

/* retry.c */

/* Copies and reads until the result is consistent, or until another try would be no better. */
bool retry_until_consistent(struct attempt *attempt, struct error *error);
