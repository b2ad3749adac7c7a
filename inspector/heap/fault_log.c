#include "heap/fault_log.h"

#include "heap/allocator.h"

/* One overflow can cause many faults, and the first few are the useful ones. */
enum { MAX_FAULTS_REPORTED = 8 };
/* Any copy of a busy process that is not of one instant has a few broken lists, and each costs only
 * the free objects behind the break. */
enum { MAX_FAULTS_WHEN_TORN = 1000 };

bool thread_runs_in_module(const struct thread *thread, const struct heap *heap)
{
    unsigned machine = heap->scope->target->machine;
    return range_has(heap->module, thread_instruction(thread, machine)) &&
           !thread_is_in_system_call(thread, machine);
}

static bool may_be_busy(const struct heap *heap)
{
    vec_each (thread, &heap->scope->target->threads)
        if (thread_runs_in_module(thread, heap))
            return true;
    return false;
}

void fault_log_add(struct fault_log *log, const char *what, uint64_t address)
{
    const struct target *target = log->heap->scope->target;
    const char *name = log->heap->allocator->name;
    log->fingerprint = hash_word(log->fingerprint + address) | 1;
    log->count++;
    if (target_is_in_flux(target) && log->count <= MAX_FAULTS_WHEN_TORN)
        return;
    if (target->runs_on || target_is_in_flux(target))
        notes_add(&log->notes, NOTE_TABLES_IN_FLUX,
                  "%s's heap did not add up, as is usual when it changes while it is read, so some "
                  "objects may be missing or long freed; a reading that stops the process is exact",
                  name);
    else if (log->count <= MAX_FAULTS_REPORTED)
        notes_add(
            &log->notes, NOTE_CHUNKS_DAMAGED,
            "%s's %s at 0x%llx is overwritten or missing%s, so some objects may be missing or "
            "long freed; 'heapinspect report' says what it can of the cause",
            name, what, (unsigned long long)address,
            may_be_busy(log->heap) ? ", or a thread was changing it" : "");
    else if (log->count == MAX_FAULTS_REPORTED + 1)
        notes_add(&log->notes, NOTE_CHUNKS_DAMAGED,
                  "%s's heap is damaged in more places than these", name);
}

void fault_log_damage(struct fault_log *log, const struct memory *memory, struct damage damage)
{
    const struct target *target = log->heap->scope->target;
    if (!target->runs_on && !target_is_in_flux(target) &&
        memory_uint(memory, damage.address, 1, &(uint64_t){0}))
        damage_add(&log->damage, damage);
}

void fault_log_to_census(const struct fault_log *log, struct census *census)
{
    notes_copy(&census->notes, &log->notes);
    census->shortfall.fingerprint += log->fingerprint;
    census->shortfall.is_unbounded |= log->notes.len;
}

void fault_log_to_inventory(const struct fault_log *log, struct inventory *inventory)
{
    notes_copy(&inventory->notes, &log->notes);
    inventory->faults += log->fingerprint;
    vec_each (damage, &log->damage)
        damage_add(&inventory->damage, *damage);
}

void fault_log_free(struct fault_log *log)
{
    notes_free(&log->notes);
    vec_free(&log->damage);
}
