/* What a plain or a unique pointer says of its target. */
#pragma once

#include "graph/typing/claims.h"

/* Claims the target of a pointer for its declared type, for the type of its vtable, or for a type
 * that the user gave. `rank` is what a type that fits would get. A pointer that names no type is
 * queued as untyped. */
void pointer_follow(struct typer *typer, const struct pending *pointer, enum rank rank);

/* Names only the field, for a pointer that tells no more. */
void pointer_follow_untyped(struct typer *typer, struct pending pointer);

/* Claims an object for the dynamic type of its vtable. Returns that type, or null if the object has
 * none. */
struct dynamic_type *claim_by_vtable(struct typer *typer, struct claim claim);

/* Whether a control block's object has been destroyed. */
bool control_is_expired(struct typer *typer, struct slot slot, uint64_t header);
