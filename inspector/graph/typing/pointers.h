/* What a plain or a unique pointer says of its target. */
#pragma once

#include "graph/typing/claims.h"

/* `rank` is what a type that fits would get. */
void pointer_follow(struct typer *typer, struct pending pointer, enum rank rank);

/* Names only the field, for a pointer that tells no more. */
void pointer_follow_untyped(struct typer *typer, struct pending pointer);

/* Claims an object for the class of its vtable. Returns that, or null if it has none. */
struct dynamic_type *claim_by_vtable(struct typer *typer, struct claim claim);

/* Whether a control block's object has been destroyed. */
bool control_is_expired(struct typer *typer, struct slot slot, uint64_t header);
