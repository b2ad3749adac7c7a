/* A copy of all the pages that a process has written, or of those in some ranges. It is made in
 * passes, each of which brings some pages up to date:
 *
 *     memory_copy_discover(copy, ...);   finds where the process has touched pages
 *     memory_copy_pass(copy, ...);       lists them, reads them, and stores those that differ
 *
 * Passes while the process runs do most of the work, so that little is left for a pass while it is
 * held. copy_listing.c lists pages, copy_passes.c reads them, and memory_copy.c gives the result as
 * a `struct memory`. */
#pragma once

#include <pthread.h>

#include "base/progress.h"
#include "target/page_store.h"
#include "target/shared_files.h"

struct memory_copy {
    /* Reads the copy. A page that was listed and not read is absent, and an anonymous page that was
     * not listed is zeros. A page that a file backs is read from the process, while that is there.
     */
    struct memory memory;
    const struct process *process;
    struct page_store store;
    range_vec only; /* if it is not empty, the merged ranges outside which nothing is copied */
    shared_file_vec shared; /* for the pages of shared mappings that are not listed */
    bool is_open;           /* every page that the copy lacks is read from the process */
    bool is_detached;       /* the process is gone, so nothing is read from it */
    bool may_lack_listings; /* a page that is not listed may have had contents, and so is absent */
    /* Null, or a lock that the caller of these functions holds for reading. A pass gives it up
     * while it stores pages, so whoever gets it for writing knows that no thread is inside the
     * process. */
    pthread_rwlock_t *reading;
    struct cached_page *cache;
};

/* Makes an empty copy. `memory` points back at the struct, which therefore must not move. */
void memory_copy_init(struct memory_copy *copy, const struct process *process);
/* Frees the pages and the shared files, and leaves the copy empty. */
void memory_copy_free(struct memory_copy *copy);

/* These take and give up the lock `reading`, if there is one. */
void memory_copy_enter(const struct memory_copy *copy);
void memory_copy_leave(const struct memory_copy *copy);

/* Adds a group for each 2 MiB in which the process's mappings have a touched page. If the kernel
 * cannot search for those, and `is_hasty`, long gaps are passed over, and the result is false if
 * there was one. It is also false if the deadline passes. */
bool memory_copy_discover(struct memory_copy *copy, bool is_hasty, double deadline);

/* Lists the pages of every group, and returns their bytes. With `only_adds`, a page that was listed
 * stays so. */
uint64_t memory_copy_list(struct memory_copy *copy, bool only_adds);

/* Which pages a pass takes. */
enum pages_wanted {
    PAGES_ALL,
    PAGES_NEW,       /* those that the copy lacks */
    PAGES_BUSIEST,   /* in the groups that have changed or are new, those and the ones that changed
                        twice */
    PAGES_BUSY,      /* the same, with those that changed once */
    PAGES_NEAR_BUSY, /* all of those groups */
};

enum pass_kind {
    PASS_RUNNING,
    /* The process holds still. Pages that were read since memory_copy_begin_instant are left out.
     */
    PASS_HELD,
    /* It runs again. The pages that were not read while it was held are read now, and those that
     * differ are uncertain. The copy keeps their earlier version. */
    PASS_CHECK,
};

struct copy_pass {
    enum pass_kind kind;
    enum pages_wanted wanted;
    const range_vec *within;         /* null, or merged ranges to which it keeps */
    double deadline;                 /* from clock_seconds(); 0 for none */
    const atomic_bool *is_cancelled; /* or null */
    bool keeps_listing;              /* no group is listed again */
    bool skips_swapped;              /* to read such a page would bring it back into memory */
    bool is_serial;                  /* it starts no thread, and allocates nothing */
    progress_function *progress;     /* or null */
    word_vec *later_words; /* for PASS_CHECK: gets the pointers that uncertain pages have gained */
};

struct pass_result {
    uint64_t read, changed; /* in bytes; the second includes new pages */
    bool is_cut;            /* it ended early */
};

struct pass_result memory_copy_pass(struct memory_copy *copy, struct copy_pass pass);

/* Forgets which pages are current. Call it when the process has just been stopped. */
void memory_copy_begin_instant(struct memory_copy *copy);

/* Adds what a core has of the mapped files: the first page of each, and all of their small writable
 * mappings. Those are the pages that analysis needs once the process is gone. */
void memory_copy_add_files(struct memory_copy *copy);

/* What has become of the listed pages. */
struct copy_tally {
    uint64_t listed;  /* in bytes, as are the others */
    uint64_t missing; /* never read */
    uint64_t old;     /* read, but not while the process was last held */
    uint64_t uncertain;
    uint64_t swapped; /* what is missing or old, and is in swap */
    bool has_changed; /* some page was seen to change or to appear */
};

struct copy_tally memory_copy_tally(const struct memory_copy *copy);

/* Whether the page at an address is uncertain, or was ever seen to change. */
bool memory_copy_is_changing(const struct memory_copy *copy, uint64_t address);
/* Replaces `ranges` by those pages. With `only_current`, it has those that were read while the
 * process was held. */
void memory_copy_list_changing(const struct memory_copy *copy, bool only_current,
                               range_vec *ranges);

/* For the files of this module. */

/* A mapping of a file that cannot be written has written pages only if it is a module's relocated
 * data, which is never this large. A larger one is left out. */
enum { MAX_FILE_MAPPING = 64 << 20 };

/* Whether the mapping's unwritten pages have contents, from a file or from the kernel. */
bool mapping_has_backing(const struct mapping *mapping);
void copy_list_group(const struct memory_copy *copy, int pagemap, struct page_group *group,
                     bool only_adds);
/* Sets a bit for each of the group's pages that the merged ranges touch. */
void group_mask_of(const struct page_group *group, const range_vec *ranges,
                   uint64_t mask[GROUP_WORDS]);
void memory_copy_drop_cache(struct memory_copy *copy);
