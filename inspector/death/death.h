/* Why a process died, and what is damaged in its heap, as plain data.
 *
 * death_examine, in examine.h, reads the first from the thread that died. With a graph, diagnosis.h
 * then explains a bad pointer, and heap_check.h lists the damage. */
#pragma once

#include "base/intern.h"
#include "heap/damage.h"

/* The order matters: the four kinds of address are adjacent, and so are the three complaints of an
 * allocator. */
enum death_kind {
    DEATH_NONE, /* the process is alive, or someone asked for its core */
    DEATH_NULL_POINTER,
    DEATH_WILD_POINTER, /* the address is one that no mapping could have, or is text */
    DEATH_UNMAPPED,
    DEATH_PROTECTED, /* the address is mapped, but not for this access */
    DEATH_USE_AFTER_FREE,
    DEATH_REUSED,
    DEATH_OVERFLOW,
    DEATH_DOUBLE_FREE,
    DEATH_INVALID_FREE,
    DEATH_HEAP_DAMAGE, /* the allocator found damage, and nothing tells more */
    DEATH_STACK_OVERFLOW,
    DEATH_STACK_SMASHED,
    DEATH_HEAP_FULL,
    DEATH_ABSURD_REQUEST,
    DEATH_ALLOCATION_FAILED, /* for one of those two reasons */
    DEATH_EXCEPTION,
    DEATH_PANIC,
    DEATH_ASSERTION,
    DEATH_ABORT,
    DEATH_SIGNAL, /* the signal is all that there is to say */
    DEATH_KINDS,
};

enum access { ACCESS_UNTOLD, ACCESS_READ, ACCESS_WRITE, ACCESS_CALL };

struct code_place {
    const char *function; /* a module and an offset if it has no name; null for no place at all */
    const char *file;     /* or null */
    uint32_t line;
};

/* What points to a block. */
struct block_owner {
    const char *holder;
    const char *type; /* what it takes the block for; or null */
    bool is_stack;    /* `holder` describes a thread's stack, and is no name of the program's */
};
enum { MAX_OWNERS = 3, MAX_RECURSING = 3, MAX_CALLERS = 5 };

struct block {
    struct range range; /* it is empty if there is no block */
    bool is_size_known;
    const char *type;  /* or null */
    const char *field; /* the one that matters here, as ".name"; or null */
    const char *site;  /* where it was allocated, if it was sampled; or null */
    struct block_owner owners[MAX_OWNERS];
    size_t owner_count;
};

/* How bytes are known to have run past the end of an object, or of one of its fields. */
enum overrun { OVERRUN_NONE, OVERRUN_TEXT, OVERRUN_PATTERN };

struct recursion {
    const char *functions[MAX_RECURSING];
    size_t function_count; /* 0 if the stack has no recursion */
    uint64_t depth, stack_bytes;
    bool is_cut; /* the stack could not be followed to its end, so both figures are lower bounds */
    struct code_place start;
};

struct damage_report;

struct death {
    enum death_kind kind;
    int signal, tid; /* `tid` is 0 if the thread is not known */
    bool is_guess, is_in_allocator;
    bool passed_handler;      /* the program's own handler got the signal first */
    struct code_place frame;  /* the innermost of the program's own code */
    struct code_place caller; /* if that is in a system library, the innermost outside of those */
    const char *callee;       /* the runtime's function that `frame` had called; or null */
    struct code_place script; /* the innermost frame in an interpreted language, if there is one */
    const char *language;     /* of that frame */
    /* The named functions of the program's that led to `frame`, the innermost first. */
    const char *callers[MAX_CALLERS];
    size_t caller_count;

    /* For a fault. The address is not known if it is text that the user has not asked to see. */
    enum access access;
    bool has_address, is_text;
    uint64_t address;

    const char *subject; /* an exception's type or a panic's place; or null */
    const char *message; /* or null */
    bool is_withheld;    /* there is a message, but it may hold the program's data */

    bool is_by_errno;   /* only errno says that an allocation failed */
    uint64_t requested; /* by an allocation that failed; 0 if that is not known */
    uint64_t in_use;    /* what the process had then */
    struct recursion recursion;

    struct block block;   /* the one that held the bad pointer, or that was freed */
    struct block culprit; /* the one that overflowed, which may be the same */
    enum overrun overrun;
    bool has_rivals; /* the first two owners of `block` take it for different types */
    const struct damage_report
        *damage; /* the entry of the heap's check that explains it; or null */
    struct intern strings;
};

struct damage_report {
    enum damage_kind kind;
    uint64_t address;
    struct range skipped;
    struct block block;
    bool is_block_live;
    enum overrun overrun;
};

struct dangling_report {
    const char *holder, *type;
    uint64_t address, target; /* of the first such pointer */
    uint64_t count;
    bool is_likely_in_use; /* a container or a unique pointer has it */
};

/* Both lists start with what is most likely to matter. */
struct heap_check {
    VEC(struct damage_report) damage;
    VEC(struct dangling_report) dangling;
    struct intern strings;
};

/* Returns the stable name that scripts get, such as "use_after_free". */
const char *death_kind_name(enum death_kind kind);
/* Whether the size of the heap may be what killed the process. */
bool death_may_be_of_memory(const struct death *death);

void death_free(struct death *death);
void heap_check_free(struct heap_check *check);
