/* Roots: the words outside the heap that point into it, and the names that they go by. The folder
 * graph/roots/ finds them in a real process; a test adds its own. */
#pragma once

#include "base/intern.h"

/* The holders of the objects that no root reaches. */
#define ROOT_POSSIBLY_LOST "[possibly lost]"
#define ROOT_UNREACHABLE "[unreachable]"
#define ROOT_CHANGED "[changed while it was read]"

/* The order matters: an object goes to the first class that reaches it. */
enum root_class {
    ROOT_VARIABLE, /* a global or thread-local variable */
    ROOT_LOCAL,    /* a variable that DWARF has in scope in a stack frame */
    ROOT_LIBRARY, /* a variable of the C library or an allocator, which borrows more than it owns */
    ROOT_STACK,   /* any other word of a thread's, which may be stale */
    ROOT_MAPPING, /* memory of no known use */
    ROOT_UNSETTLED, /* no word at all: the object changed while a running process was read */
    ROOT_DOUBTFUL,  /* what it holds is possibly lost */
    ROOT_CLASSES,
};

struct root {
    uint64_t address; /* of the word; 0 for a register, or where there is no word */
    uint32_t edge;
    uint32_t name;   /* an index into the graph's `root_names` */
    uint32_t thread; /* an index into the target's threads, or NONE */
    /* Roots of one class and priority claim objects together, and before those of higher numbers.
     */
    uint32_t priority;
    enum root_class class;
};
typedef VEC(struct root) root_vec;

/* Other roots only stand for a verdict, and no word of theirs points anywhere. */
static inline bool root_is_a_word(const struct root *root)
{
    return root->class < ROOT_UNSETTLED || root->address;
}

enum root_storage {
    STORAGE_GLOBAL,
    STORAGE_THREAD_LOCAL,
    STORAGE_STACK,
    STORAGE_OTHER, /* the subject is a description in brackets, such as "[anonymous memory]" */
};

/* All the words of one variable share a name. Code reads the parts, and never parses the text. */
struct root_name {
    const char *text;     /* as it is shown: "batch in worker (stack)" */
    const char *subject;  /* "batch"; a function, for the words of its frame that are no variable */
    const char *function; /* "worker" for a local variable, and otherwise null */
    enum root_storage storage;
    bool is_address; /* no symbol names it, so the subject is a module and an offset */
    bool is_pool;    /* its roots are the blocks of a pool, and no words */
    bool
        is_of_runtime; /* it is a variable of an interpreted program, or a verdict on its objects */
    bool is_garbage;   /* it is the verdict that they only wait for the collector */
    bool has_head_start; /* see HEAD_START; roots_order sets it */
};

/* All zeros is empty. */
struct root_names {
    VEC(struct root_name) list;
    struct intern texts, parts;
};

/* A global with many pointers is as a rule a program's state. One with few is as often a cursor or
 * a cache that points into the middle of that state, and would take it over by the shorter path. So
 * a global with MIN_POINTERS_OF_STATE pointers or more sets out HEAD_START steps earlier. */
enum { MIN_POINTERS_OF_STATE = 16, HEAD_START = 3 };

/* Returns the index of the name, which is added if it is new. The strings are copied, and cut if
 * they are very long. `function` is null except for a local variable. */
uint32_t root_names_add(struct root_names *names, enum root_storage storage, const char *subject,
                        const char *function);
void root_names_free(struct root_names *names);

static inline const char *root_names_text(const struct root_names *names, uint32_t name)
{
    return vec_at(&names->list, name).text;
}

/* A new string: the name with `fields` after its subject, as "batch.items in worker (stack)". */
char *root_name_with_fields(const struct root_name *name, const char *fields);

/* Sorts the roots into the order in which they claim objects, and decides which names have a head
 * start. The typing and the owners both go by this one order. */
void roots_order(root_vec *roots, struct root_names *names);
