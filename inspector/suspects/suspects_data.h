/* What fills a process, as plain data. The strings belong to the struct suspects that has them. */
#pragma once

#include "base/intern.h"
#include "graph/roots.h"

/* The order matters: a later kind says more about an object. */
enum clue_kind {
    CLUE_NONE,
    CLUE_MODULE,  /* It points somewhere into a library. */
    CLUE_LITERAL, /* It points to a constant string. */
    CLUE_TABLE,   /* It points to a table without a name, which starts with the named function. */
    CLUE_GLOBAL,
    CLUE_FUNCTION,
};

struct clue {
    enum clue_kind kind;
    const char *name;   /* Null for CLUE_MODULE. */
    const char *module; /* Null for the main program. */
};

/* Objects that are alike. */
struct group {
    uint64_t count;
    uint64_t bytes;    /* What was touched of the objects themselves. */
    uint64_t size;     /* Of each; or their mean, if `sizes_vary`. */
    uint64_t example;  /* The address of a typical one. */
    const char *type;  /* Null unless it is known for certain. */
    const char *field; /* The field that holds them, such as "queued"; or null. */
    struct clue clue;
    bool sizes_vary, is_text, has_pointers;
    bool is_buffer; /* Its type is that of an array, or of the container whose buffer it is. */
};

enum { MAX_CLASSES_INSIDE = 2, MAX_TEXTS = 3 };

/* What large blocks have inside. */
struct interior {
    struct {
        const char *name; /* Of a class; null ends the list. */
        uint64_t count;
    } classes[MAX_CLASSES_INSIDE];
    bool is_estimate;         /* The classes were counted in a sample. */
    uint64_t stride, records; /* Both are 0 unless the blocks are cut into equal records. */
};

/* Text from the heap. Unless the user has asked for contents, only `exists` is set. */
struct texts {
    bool exists;
    const char *names[MAX_TEXTS]; /* Null ends the list. */
    const char *prefix;           /* What most of the bulk starts with, or null. */
};

/* Where a structure hangs. */
struct anchor {
    enum root_storage storage;
    const char *root;     /* A variable or a description, as in struct root_name; null for none. */
    const char *path;     /* The fields or the offset after it, such as ".db.keys" or "+0x2c0". */
    const char *function; /* For a word on a stack. */
    const char *module;   /* For a variable of a library. */
    bool is_named;        /* `root` is the name of a variable, and not an address or a function. */
    bool is_described;    /* The path runs through objects that a runtime describes. */
    const char *natives, *advice; /* For a managed heap, as in struct managed_heap. */
};

enum container_kind {
    CONTAINER_NONE,
    CONTAINER_ARRAY,
    CONTAINER_TABLE,
    CONTAINER_LIST,
    CONTAINER_TREE,
    CONTAINER_MESH,
    CONTAINER_POOL, /* Large blocks that are chained together. */
};

struct collection {
    enum container_kind kind;
    const char *type; /* Such as "std::map", if that is known. */
    uint64_t count;   /* Of such containers. */
    uint64_t length;  /* Of all of them together. */
    bool is_checked;  /* A field of the owner has the same number. */
    bool is_rough;    /* The length is that field's, and the count came only near it. */
};

/* One step of a suspect's path. */
struct step_summary {
    const char *name;
    uint32_t offset; /* Of the pointer in the step before; NONE if that has no one offset. */
    uint64_t count, bytes, example;
};

/* A place where memory accumulates. */
struct suspect_summary {
    uint64_t bytes;
    uint64_t address; /* Of the object that is the best place to look. */
    struct anchor anchor;
    uint32_t root_name;  /* The anchor's, in the graph; NONE if there is no anchor. */
    bool anchor_retains; /* To free the anchor would free most of it. Whoever has the dominators
                            sets this. */

    /* If `peers` is over 1, `subject.count` objects among so many like ones hold it all. */
    uint64_t peers;
    struct group
        subject; /* Its count is 0 if there is no object worth naming above the contents. */
    enum container_kind around_peers;

    struct collection collection;
    /* The container's elements; what they hold, if that has a name; and what has most of the bytes.
     * The last two have a count of 0 where they would repeat the first. */
    struct group elements, middle, bulk;
    struct interior interior;
    struct texts texts;
    const char *site; /* Where most of it was allocated, or null. */

    struct anchor
        rival; /* Another structure that points to most of the elements, if it has a root. */
    bool has_weak_pointers; /* Some of those who point to them own nothing, and we cannot tell who.
                             */

    uint64_t spare_bytes; /* Capacity that is not in use. */
    bool spare_is_guess;
    uint64_t distinct_values, duplicate_bytes; /* Both are 0 unless most of the bulk is copies. */

    VEC(struct step_summary) steps;
};

enum mapping_kind {
    MAPPINGS_MANAGED,       /* The heap of a garbage collector. */
    MAPPINGS_ENDED_STACKS,  /* The stacks of threads that were never joined. */
    MAPPINGS_THREAD_STACKS, /* Those of live threads. */
    MAPPINGS_GUARDED, /* Equal mappings with a guard page each, as the stacks of fibers are. */
    MAPPINGS_EQUAL,   /* Equal mappings, or equal parts of one that the kernel has joined. */
    MAPPINGS_STATIC,  /* The variables of a module. */
    MAPPINGS_SHARED,
    MAPPINGS_FILE,
    MAPPINGS_OTHER,
};

/* Mappings outside the heaps that are alike. */
struct mapping_group {
    enum mapping_kind kind;
    const char *name;              /* A file, a module or a managed heap; or null. */
    const char *advice;            /* For a managed heap. */
    uint64_t count, mapped, bytes; /* `bytes` is what was touched. */
    uint64_t limit;                /* Of a managed heap, or 0. */
    uint64_t example;
    /* The rest is looked for only in a group that has much of the process's memory. */
    bool was_searched;
    uint64_t pointed_to; /* How many of them a root or an object points into. */
    struct anchor anchor;
    struct clue clue;
    struct interior interior;
    struct texts texts;
};

struct suspects {
    /* What was touched of all the memory that no file on a disk backs. Shares are of this. */
    uint64_t process_bytes;
    uint64_t heap_bytes;                /* The part of that which is the heaps', in use or not. */
    VEC(struct suspect_summary) list;   /* In the order in which they were found. */
    VEC(struct mapping_group) mappings; /* The largest first. */
    /* Live objects that were never touched, or that hold only zeros, and the root of the largest.
     */
    uint64_t untouched_bytes;
    struct anchor untouched_anchor;
    bool weighs_by_size; /* So little else was touched that those objects count after all. */
    struct intern strings;
};

void suspects_free(struct suspects *suspects);
