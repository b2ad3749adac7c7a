#include "heap/glibc/walk.h"

#include <stdarg.h>
#include <stdio.h>

/* One overflow can cause many faults, and the first few are the useful ones. */
enum { MAX_FAULTS_REPORTED = 8 };

void walk_fault(struct walk *walk, const struct arena *arena, uint64_t address, const char *format,
                ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    walk->faults = hash_word(walk->faults + address) | 1;
    const char *remark = arena && arena->is_busy ? "; a thread was inside malloc or free, and may "
                                                   "have been changing this or have found it so"
                                                 : "";
    walk->breaks++;
    /* Here arenas_walk says if much is lacking. */
    if (target_is_in_flux(walk->glibc->heap.scope->target))
        return;
    if (walk->glibc->heap.scope->target->runs_on)
        notes_add(walk->notes, NOTE_TABLES_IN_FLUX,
                  "glibc's heap did not add up, as is usual when it changes while it is read, so "
                  "some objects may be missing or long freed; a reading that stops the process is "
                  "exact");
    else if (walk->glibc->copies > 2)
        notes_add(walk->notes, NOTE_UNRECONCILED,
                  "the process has %u copies of glibc, whose mapped heaps could not be told apart, "
                  "so some objects may be missing or counted twice; 'heapinspect arenas' lists the "
                  "mappings",
                  walk->glibc->copies);
    else if (walk->breaks <= MAX_FAULTS_REPORTED)
        notes_add(walk->notes, NOTE_CHUNKS_DAMAGED, "%s%s", text, remark);
    else
        notes_add(walk->notes, NOTE_CHUNKS_DAMAGED,
                  "glibc's heap is damaged in more places than these");
}

void walk_damage(struct walk *walk, const struct arena *arena, struct damage damage)
{
    const struct target *target = walk->glibc->heap.scope->target;
    if (!walk->damage || target->runs_on || target_is_in_flux(target) || walk->glibc->copies > 2 ||
        !memory_uint(walk->memory, damage.address, 1, &(uint64_t){0}))
        return;
    damage.excuse = arena && arena->is_busy ? EXCUSE_WAS_BUSY : EXCUSE_NONE;
    damage_add(walk->damage, damage);
}

struct range walk_usable(const struct walk *walk, uint64_t chunk)
{
    uint64_t size = chunk_size(memory_pointer(walk->memory, chunk + CHUNK_OVERHEAD));
    return (struct range){chunk + CHUNK_HEADER,
                          chunk + CHUNK_OVERHEAD + MAX(size % ADDRESS_LIMIT, MIN_CHUNK_SIZE)};
}

void walk_free(struct walk *walk)
{
    vec_free(&walk->arenas);
    vec_free(&walk->regions);
    vec_free(&walk->cached);
    vec_free(&walk->fast);
    vec_free(&walk->caches);
    vec_free(&walk->tcache_candidates);
    vec_free(&walk->free);
}
