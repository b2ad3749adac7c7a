/* The state of the typing, and the one rule by which an object gets its type or keeps it. */
#pragma once

#include "graph/typing/busy.h"
#include "graph/typing/given.h"
#include "graph/typing/plan.h"
#include "graph/typing/provisional.h"
#include "graph/typing/vtables.h"

/* The order matters: a claim yields to one of a higher rank. */
enum rank {
    RANK_NONE,
    RANK_HELD,     /* only the field is known */
    RANK_PREFIX,   /* the object starts with the type, and is larger */
    RANK_LOOSE,    /* a type that would fit any size */
    RANK_LIKELY,   /* it fits, but the pointer may be stale */
    RANK_DECLARED, /* it fits */
    RANK_DYNAMIC,  /* a vtable or a count of references bears it out */
    RANK_OWNED,    /* by a container or a unique pointer */
};

/* Where a pointer was found. */
struct source {
    uint32_t holder;      /* an object, or their count plus the name of a root, or NONE */
    uint32_t field : 31;  /* for steps that have none of their own */
    bool is_doubtful : 1; /* a local, a union or a guessed element may hold a stale copy */
};

/* Values that lie one after another, whose pointers are yet to be followed. */
struct values {
    uint64_t address, count;
    struct plan *plan;
    struct source source;
};

/* A pointer that does not own its target alone, and so waits for those that do. */
struct pending {
    uint64_t address, value;
    struct step *step;
    struct source source;
};
typedef VEC(struct pending) pending_vec;

/* The order matters: the pointers in an earlier queue claim their targets first. */
enum queue { QUEUE_SHARED, QUEUE_PLAIN, QUEUE_DOUBTFUL, QUEUE_WEAK, QUEUE_UNTYPED, QUEUES };

/* What sieve.h knows. */
struct sieve {
    uint16_t *marks; /* of each object: that of the pointers which have nothing to add to it */
    uint16_t last_mark;
    size_t sifted[QUEUES]; /* the pointers before these places have passed */
};

struct typer {
    struct graph *graph;
    struct typing *result;
    struct read_cache cache;
    struct planner planner;
    struct vtables vtables;
    struct given_types given;
    uint8_t *ranks;
    struct map root_of_pair;       /* from a root's name and its target */
    struct map type_info_of_field; /* for what an untyped field hides */

    VEC(struct values) work;
    pending_vec queues[QUEUES], spare_queue;
    struct sieve sieve;
    u64_vec busy;
    struct range last_mapping; /* that a pointer led to */
    uint64_t budget; /* how many more steps may be taken, which bounds the work for DWARF that does
                        not fit */
};

struct claim {
    struct slot slot;
    uint32_t type_info, label;
    enum rank rank;
    struct source source;
};

/* As index_warm, for the targets of some pointers. */
void pending_warm(const struct typer *typer, const struct pending *pointers, size_t count);

static inline enum rank rank_from(struct source source, enum rank rank)
{
    return source.is_doubtful ? MIN(rank, RANK_LIKELY) : rank;
}

/* Offers an object a type and a holder. The type is taken if its rank is higher than that of the
 * object's present type. If two declared types disagree, the object keeps the one that begins with
 * the other, or else has none. An object that a runtime describes takes no claim. The holder is
 * taken if the object has none yet, if only its field was known, or if this is its sole owner.
 * Returns true if the caller must follow the pointers of the new type. */
bool claim_object(struct typer *typer, struct claim claim);

/* Offers a container's buffer a type, as claim_object does. A claim from a doubtful source is
 * provisional. If two such claims give different lengths, one is a stale copy: the first is
 * revoked, and the outcome is CLAIM_DISPUTED if they at least agree on the type. The caller then
 * follows the elements, but calls nothing stale. */
enum outcome { CLAIM_REFUSED, CLAIM_DISPUTED, CLAIM_GRANTED };
enum outcome claim_buffer(struct typer *typer, struct claim claim, uint64_t length);
/* Both apply to the buffer whose claim was granted last. The first marks a part that is not in use
 * as stale. That is proved only if the container owns the buffer for certain, no thread points into
 * the buffer, and `is_at_rest` says that none can be at work on the container. The second adds to
 * the spare capacity that is reported. */
void claim_unused(struct typer *typer, struct slot slot, struct range range, bool is_at_rest);
void claim_spare(struct typer *typer, struct slot slot, uint64_t bytes);

/* Adds the words to the graph's stale words. */
void claim_stale_words(struct typer *typer, struct range range, bool is_proved);

static inline bool slot_is_busy(const struct typer *typer, struct slot slot)
{
    return busy_has(&typer->busy, (struct range){slot.start, slot.start + slot.size});
}

/* Queues values in a claimed object, so that their pointers are followed. */
void claim_values(struct typer *typer, struct values values);

/* Returns the name of a shared object's control block, as a number in the graph's classes. */
uint32_t name_control_block(struct typer *typer, const char *object_name);

/* Returns the type_info for objects that hold the plan's type in this way. It is made once. */
uint32_t type_info_of_plan(struct typer *typer, struct plan *plan, enum plan_use use,
                           enum evidence evidence);
/* Returns the type_info for a part of a container, which is made once from `model`. A container has
 * a main part, and may have an index such as its buckets. A suffix such as " node" tells them
 * apart. */
uint32_t type_info_of_part(struct typer *typer, struct step *step, bool is_index,
                           const char *suffix, struct type_info model);

static inline struct source source_within(struct slot slot, const struct step *step,
                                          struct source from)
{
    return (struct source){.holder = slot.object,
                           .field = (step->field ? step->field : from.field) & INT32_MAX};
}
