/* All that the graph knows of a language or of the C library: a table of functions. A new runtime
 * is a folder here and a row in runtimes.c. It fills in only what it needs, and leaves the rest
 * null.
 *
 * Everything that these functions are given comes from the target, and may be damaged. */
#pragma once

#include "runtime/container.h"
#include "runtime/image.h"
#include "runtime/last_words.h"
#include "runtime/objects.h"

/* A live object, as the allocator sees it. */
struct heap_object {
    uint64_t start, size;
    uint64_t rounding; /* the request was less than this many bytes below `size` */
};

/* Whether the allocator could have answered a request of this many bytes with the object. */
static inline bool heap_object_fits(struct heap_object object, uint64_t request)
{
    return object.size - request < object.rounding;
}

/* Threads. */

struct thread_layout {
    struct range stack;      /* all of it, with the TLS at its top; empty if it was not found */
    struct range descriptor; /* the library's own record of the thread */
    struct range keys;       /* the values of its keys, within that record or apart; may be empty */
};
typedef VEC(struct thread_layout) thread_layout_vec;

struct tls_block {
    uint64_t address; /* 0 if the thread has none */
    bool is_dynamic;  /* it was allocated on the heap, for a library that was loaded late */
};
typedef VEC(struct tls_block) tls_block_vec;

struct thread_rules {
    /* Finds the memory of a live thread. If the core is known to lack it, that is added to `notes`.
     */
    struct thread_layout (*find)(struct image image, const struct thread *thread, note_vec *notes);
    /* Appends the threads that have ended, and whose stacks are kept for reuse, without their keys.
     */
    void (*list_ended)(struct image image, thread_layout_vec *ended);
    /* Appends the module's thread-local variables in each of the first `count` threads, in the
     * target's order. It appends nothing if their place is not known. */
    void (*list_tls_blocks)(struct image image, const struct module *module, size_t count,
                            tls_block_vec *blocks);
    /* Returns the thread's errno, or 0 if it cannot be found. */
    int (*read_errno)(struct image image, const struct thread *thread);
    /* Appends addresses in the pages that the library lets the kernel drop at any time. Such pages
     * are in no core, and hold no pointer that matters. `heap_pages` has the allocators' pages,
     * merged. */
    void (*list_droppable)(struct image image, const range_vec *heap_pages, u64_vec *addresses);
};

/* Names and types in symbols and DWARF. */

struct type_rules {
    const struct container *containers; /* the first row that fits a type counts */
    size_t container_count;
    /* Whether the name of a type starts as a row's does. If this is null, the text must be equal.
     */
    bool (*name_starts_with)(const char *name, const char *start);
    /* Whether the members of this type mean nothing to its user, and so are left out of paths. */
    bool (*is_library_type)(const char *name);
    /* Whether only a container knows what lies behind a pointer to this type. */
    bool (*is_internal_type)(const char *name);
    /* Whether a pointer type of this name is the only owner of its target. */
    bool (*is_owning_pointer)(const char *name);
    /* Whether the member of this name is the compiler's pointer to a vtable. */
    bool (*is_vtable_member)(const char *name);
    /* Returns the end of a member's name that the programmer wrote, which may be all of it. */
    const char *(*written_member_name)(const char *name);
    /* Shortens the demangled name of a variable, in place, to what the programmer wrote. */
    void (*shorten_variable_name)(char *name);
    /* Returns the type behind a wide pointer whose vtable has this link-time address, or null. */
    const struct type *(*type_of_wide_vtable)(struct type_table *types, struct debug_info *info,
                                              uint64_t address);
};

/* Patterns of words, by which a container is guessed at where no type is known. */

/* A pointer into the heap, and the words around it. */
struct pointer_context {
    const uint64_t *word; /* word[-before] to word[after] may be read */
    size_t before, after;
    uint64_t address;          /* of the pointer itself */
    uint64_t source_size;      /* of the object that it lies in; 0 for a root */
    struct heap_object target; /* its size is 0 unless the pointer leads to its start */
};

enum buffer_content { BUFFER_UNKNOWN, BUFFER_OF_ELEMENTS, BUFFER_OF_TEXT, BUFFER_CONTENTS };

/* All of it is a guess. In both masks, bit i stands for word[i]. */
struct word_pattern {
    unsigned ends; /* these point at the end of the target, and not at the object that follows it */
    unsigned unused; /* the container does not write these whole, so they may keep an old pointer */
    enum buffer_content content; /* of the target */
    uint64_t used;               /* how many of the target's bytes are in use, if it is a buffer */
};

/* The scan asks about a pointer only in two cases, since it looks at every word of the heap. Either
 * the pointer leads to the start of an object, and one of the next two words could be an end or a
 * size of that object. Or it points at most MAX_SELF_DISTANCE bytes beyond itself. Several threads
 * call the function at once. */
enum { MAX_SELF_DISTANCE = 16 };
typedef struct word_pattern word_matcher(const struct pointer_context *pointer);

/* Objects that start with a pointer to a vtable. */

/* A control block holds the counts of a shared object. The order matters: the roles from
 * DYNAMIC_BLOCK_WITH_POINTER on have the object elsewhere. */
enum dynamic_role {
    DYNAMIC_PLAIN,
    DYNAMIC_BLOCK_WITH_OBJECT,  /* a control block with the object after its header */
    DYNAMIC_BLOCK_WITH_POINTER, /* one with a pointer to the object after its header */
    DYNAMIC_OTHER_BLOCK,
};

struct vtable_description {
    char *own_name;    /* of the class that the vtable belongs to, as DWARF spells it */
    char *object_name; /* the same, or for a control block that of its object */
    enum dynamic_role role;
    uint64_t header; /* of a control block */
};

struct vtable_reader;

struct vtable_rules {
    /* The reader caches what it learns of the modules. The image must outlast it. */
    struct vtable_reader *(*open)(struct image image);
    void (*close)(struct vtable_reader *reader);
    /* Returns false unless this is the vtable at the very start of an object. Otherwise the caller
     * frees both names. */
    bool (*describe)(struct vtable_reader *reader, uint64_t vtable,
                     struct vtable_description *description);
    /* Whether a control block's object has been destroyed. `counts` is the word after the vtable.
     */
    bool (*is_expired)(uint64_t header, uint64_t counts);
    /* How many weak pointers lead to the control block at this address. */
    uint64_t (*count_weak_pointers)(const struct memory *memory, uint64_t address, uint64_t header);
    /* Returns a new string: the name of the control block for an object of the given name. */
    char *(*name_control_block)(const char *object_name);
};

/* Heaps that a runtime collects itself. Their objects are not read. */

struct managed_heap {
    const char *name;    /* as in a sentence: "the Java heap" */
    const char *natives; /* what in it holds malloc's memory, in the plural; or null */
    const char *advice;  /* a sentence that names the runtime's own tool */
    range_vec ranges;    /* merged; they may include address space that is not mapped */
    uint64_t limit;      /* the size beyond which it cannot grow; 0 if that is not known */
};
typedef VEC(struct managed_heap) managed_heap_vec;

/* No larger object is shown to `is_header_only`. */
enum { MAX_HEADER_ONLY_SIZE = 16 };

struct runtime {
    const char *name;

    /* These apply to every process, since a stripped program need not show what it is written in.
     */
    const struct thread_rules *threads; /* exactly one runtime has these */
    const struct type_rules *types;
    word_matcher *match_words; /* at most one runtime has this */
    /* Whether the object looks like a header before an empty value. A pointer to that value points
     * just past the object. */
    bool (*is_header_only)(const struct memory *memory, struct range object);

    const struct crash_rules *crashes;
    const struct object_rules *objects; /* at most one runtime has these */

    /* Fills in the heap that the runtime manages, and leaves its ranges empty if there is none. */
    void (*find_managed_heap)(struct image image, struct managed_heap *heap);

    /* The rest applies only where this function says that the process uses the runtime. The
     * patterns of `match_words` are then also trusted more. */
    bool (*is_present)(const struct heap_scope *scope);
    const struct vtable_rules *vtables; /* at most one runtime has these */
    bool has_array_cookies; /* an array's length may be stored in the word before its elements */
};
