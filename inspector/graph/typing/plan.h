/* What to do with a value of a type: its pointers and containers, as a flat list of steps. */
#pragma once

#include "graph/object_classes.h"
#include "runtime/runtimes.h"

enum action {
    DO_POINTER,
    DO_CHECK, /* a pointer that leads to nothing of interest */
    DO_CONTAINER,
    /* The order matters: the actions from here on have nested steps, and those from DO_SWITCH on
       choose among them. */
    DO_ARRAY,        /* `value` times, `stride` apart */
    DO_VIRTUAL_BASE, /* at the distance that the vtable has `value` bytes before its start */
    DO_SWITCH,       /* the case that a tag of `value` bytes names */
    DO_UNION,        /* the one case that fits */
    DO_CASE,
};

enum { MAX_COUNTERS = 3 };

/* A field beside a pointer, whose name suggests that it counts the elements or marks their end. */
struct counter {
    int32_t distance;
    uint8_t size; /* 0 ends the list */
    bool is_end;
};

struct step {
    enum action action;
    uint32_t nested;
    uint64_t offset, value, stride;
    uint32_t label;          /* the path of fields from the start of the value */
    uint32_t field;          /* the last of those, with its type: "shop::Order.items"; or 0 */
    const struct type *type; /* what a pointer points to, or a container's element */

    bool owns, is_to_array, may_be_end; /* a pointer */
    bool is_open;                       /* an array that goes on to the end of the object */
    bool is_default;                    /* a case */
    struct counter counters[MAX_COUNTERS];
    struct plan *target;  /* of `type`, once a pointer has needed it; see step_target */
    uint32_t usual_class; /* that a pointer gives a plain struct; or 0, as in plain_structs.h */

    const struct container *container;
    uint64_t parts[MAX_PARTS]; /* from `offset` */
    uint8_t part_count;
    bool is_text,
        is_dynamic; /* `is_dynamic` says that a wide pointer has a vtable in place of a length */
    uint32_t name;
    uint32_t type_infos[2]; /* of its main part and its index, once they are needed */
};

/* How an object holds a type. The order matters: up to AS_BOXED, a value of the type is really
 * there. */
enum plan_use { AS_ONE, AS_ARRAY, AS_BOXED, AS_EXPIRED, AS_CONTROL, PLAN_USES };

/* A pointer, wherever it is nested in the value. */
struct placed_pointer {
    uint64_t offset;
    struct step *step;
};

struct plan {
    const struct type *type;
    uint64_t size;
    VEC(struct step) steps;
    uint32_t name; /* see plan_name */
    uint16_t mark; /* see sieve.h */
    bool is_polymorphic, has_tail, is_internal;
    /* For plain_structs.h: whether it has judged the type, and what it found. */
    bool is_judged, is_plain;
    VEC(struct placed_pointer) pointers;
    uint32_t type_infos[PLAN_USES][EVIDENCES];
};

struct planner {
    struct object_classes *classes;
    VEC(struct plan *) of_type;
    unsigned depth;
    size_t step_count;
};

/* Returns the plan for a type, which is made when it is first needed and lasts as long as the
 * planner. The plan of a type that is too large or too deep lacks some steps. */
struct plan *plan_of(struct planner *planner, const struct type *type);
void planner_close(struct planner *planner);

static inline struct plan *step_target(struct planner *planner, struct step *step)
{
    return step->target ? step->target : (step->target = plan_of(planner, step->type));
}

/* The type's name as a programmer writes it. */
uint32_t plan_name(struct planner *planner, struct plan *plan);

#define steps_each(each, first, end)                                                               \
    for (struct step *each = (first), *each##_end = (end); each < each##_end;                      \
         each += 1 + each->nested)
#define nested_each(each, parent) steps_each (each, (parent) + 1, (parent) + 1 + (parent)->nested)
