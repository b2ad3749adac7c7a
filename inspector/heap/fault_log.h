/* Collects what does not add up in a heap's records, and tells it in the words that suit the
 * target: damage in a core, and change in a process that runs on. */
#pragma once

#include "heap/census.h"
#include "heap/heap.h"
#include "heap/inventory.h"

/* Only `heap` needs setting at the start. */
struct fault_log {
    const struct heap *heap;
    note_vec notes;
    damage_vec damage;
    uint64_t count, fingerprint;
};

/* Records that the heap's `what`, such as "free list", is wrong at `address`, so that objects may
 * be missing or long freed. */
void fault_log_add(struct fault_log *log, const char *what, uint64_t address);

/* Records what the program must have broken, unless the target changed while it was read. */
void fault_log_damage(struct fault_log *log, const struct memory *memory, struct damage damage);

/* These copy the log into a result. */
void fault_log_to_census(const struct fault_log *log, struct census *census);
void fault_log_to_inventory(const struct fault_log *log, struct inventory *inventory);

void fault_log_free(struct fault_log *log);

/* Whether the thread is running the code of the heap's module. In a static program that is any
 * code. */
bool thread_runs_in_module(const struct thread *thread, const struct heap *heap);
