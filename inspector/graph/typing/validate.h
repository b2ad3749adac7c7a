/* Whether memory looks like a value of a type. */
#pragma once

#include "graph/typing/claims.h"

/* Counts of pointers and containers. */
struct tally_of_words {
    unsigned good, bad;
    unsigned exact, misfits; /* of the good: those whose target has the right size, or has not */
    unsigned vague;          /* and those into the heap whose target may have any size */
};

/* Counts the pointers and containers among some steps, for a value at `base`. It claims nothing,
 * looks at a bounded number of steps, and charges them to the typer's budget. */
struct tally_of_words validate_steps(struct typer *typer, struct step *first, struct step *end,
                                     uint64_t base);

static inline struct tally_of_words validate_value(struct typer *typer, struct plan *plan,
                                                   uint64_t address)
{
    return plan->steps.len
               ? validate_steps(typer, plan->steps.at, plan->steps.at + plan->steps.len, address)
               : (struct tally_of_words){0};
}

/* Whether the value's pointers are, on the whole, pointers. This is quicker than a tally, since it
 * does not look at their targets. */
bool validate_pointers(struct typer *typer, struct plan *plan, uint64_t address);

/* The case of a switch or a union that is in force, or null. */
struct step *validate_choose(struct typer *typer, struct step *choice, uint64_t base);

/* How far a virtual base is from the start of its class; 0 if that cannot be told. */
uint64_t virtual_base_offset(struct typer *typer, const struct step *step, uint64_t base);
