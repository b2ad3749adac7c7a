/* glibc's row of functions. */
#include "heap/glibc/allocator.h"

#include <stdio.h>

#include "base/text.h"
#include "heap/glibc/arenas.h"
#include "heap/glibc/count.h"
#include "heap/glibc/find.h"
#include "heap/glibc/inventory.h"

enum { OLDEST_MINOR = 17, NEWEST_MINOR = 44 };

static bool is_libc(const struct module *module)
{
    return starts_with(path_base(module->path), "libc.so") ||
           starts_with(path_base(module->path), "libc-2.") ||
           starts_with(path_base(module->path), DEBUGGING_MALLOC);
}

/* dlmopen loads further copies. Only one has the break, and the others map their main heaps. */
static void introduce(struct heap **heaps, size_t count)
{
    struct glibc *first = NULL;
    size_t counted = 1;
    uint64_t break_start = 0;
    for (size_t i = 0; i < count; i++) {
        struct glibc *glibc = (struct glibc *)heaps[i];
        const struct memory *memory = &glibc->heap.scope->target->memory;
        if (!glibc->settings)
            continue;
        glibc->leaves_mapped_chunks = first;
        if (first)
            first->mapped[counted++] = glibc->mapped[0];
        first = first ? first : glibc;
        if (!(memory_pointer(memory, glibc->main_arena) >> 32 & IS_NOT_CONTIGUOUS))
            break_start = memory_pointer(memory, glibc->first_break);
    }
    for (size_t i = 0; i < count; i++) {
        ((struct glibc *)heaps[i])->foreign_break = break_start;
        ((struct glibc *)heaps[i])->copies = (unsigned)count;
    }
}

/* Without a library of that name, the program is static, or its libraries were renamed. */
static void find(const struct heap_scope *scope, heap_vec *heaps)
{
    bool has_libc = false;
    size_t first = heaps->len;
    vec_each (module, &scope->modules->list)
        has_libc |= is_libc(module);
    vec_each (module, &scope->modules->list) {
        struct glibc glibc;
        bool is_static = module->is_main && module->has_header && !module->header.dynamic;
        if ((has_libc && !is_libc(module) && !is_static) || heaps->len == first + MAX_COPIES ||
            !glibc_find_in(scope, module, &glibc))
            continue;
        vec_push(heaps, memcpy(alloc_zeroed(1, sizeof glibc), &glibc, sizeof glibc));
    }
    if (heaps->len > first + 1)
        introduce(heaps->at + first, heaps->len - first);
}

static void describe(const struct heap *heap, struct heap_info *info)
{
    const struct glibc *glibc = glibc_of(heap);
    info->version = text_copy("");
    if (!heap->has_census)
        return;
    info->layout =
        text_copy(glibc->bins_offset == BINS_WITHOUT ? "without fast bins, as from 2.43 on"
                                                     : "with fast bins, as up to 2.42");
    vec_push(&info->offsets, {text_copy("bins"), glibc->bins_offset});
    vec_push(&info->roots, {text_copy("main_arena"), glibc->main_arena});
    vec_push(&info->roots, {text_copy("mp_"), glibc->settings});
}

/* As "2.17 ", from the library's banner; empty if its file is not at hand. */
static struct short_text release_of(const struct heap *heap)
{
    static const char banner[] = " release version ";
    struct short_text release = {""};
    struct module *module = modules_find(heap->scope->modules, heap->module.start);
    const struct binary *binary =
        module ? binary_cache_match(heap->scope->binaries, heap->scope->modules, module, NULL)
               : NULL;
    struct bytes text = binary ? elf_file_constants(binary->file) : (struct bytes){0};
    const uint8_t *at = text.len ? memmem(text.at, text.len, banner, strlen(banner)) : NULL;
    char digits[8] = "";
    if (at)
        memcpy(digits, at + strlen(banner),
               MIN(sizeof digits - 1, (size_t)(text.at + text.len - at) - strlen(banner)));
    if (starts_with(digits, "2."))
        snprintf(release.text, sizeof release.text, "2.%lu ", strtoul(digits + 2, NULL, 10));
    return release;
}

static void explain_no_census(const struct heap *heap, struct error *why)
{
    struct short_text release = release_of(heap);
    unsigned long minor = *release.text ? strtoul(release.text + 2, NULL, 10) : 0;
    const char *library = path_base(heap_module_path(heap));
    if (minor && (minor < OLDEST_MINOR || minor > NEWEST_MINOR))
        error_set(why, ERROR_OTHER,
                  "the glibc %sin %s is %s than the releases that can be read, which are 2.%d to "
                  "2.%d; 'heapinspect threads' still works",
                  release.text, library, minor > NEWEST_MINOR ? "newer" : "older", OLDEST_MINOR,
                  NEWEST_MINOR);
    else
        error_set(why, ERROR_OTHER,
                  "the main arena of the glibc %sin %s is overwritten%s; 'heapinspect threads' "
                  "still works",
                  release.text, library, minor ? "" : ", or is of a release that cannot be read");
}

struct question {
    uint64_t address;
    struct place place;
};

static void answer(void *context, const struct chunk *chunk)
{
    static const enum place_kind kinds[] = {
        [CHUNK_LIVE] = PLACE_OBJECT,    [CHUNK_CACHED] = PLACE_CACHE,
        [CHUNK_FAST] = PLACE_FREE,      [CHUNK_FREE] = PLACE_FREE,
        [CHUNK_TOP] = PLACE_FREE,       [CHUNK_CACHE] = PLACE_METADATA,
        [CHUNK_OWN] = PLACE_METADATA,   [CHUNK_RESERVED] = PLACE_FREE,
        [CHUNK_UNKNOWN] = PLACE_DAMAGED};
    struct question *question = context;
    /* An object reaches into the header of the next chunk. */
    if (range_has(chunk->usable, question->address))
        question->place = (struct place){kinds[chunk->state], chunk->usable, chunk->arena,
                                         chunk->state == CHUNK_UNKNOWN};
    else if (range_has(chunk->range, question->address) && question->place.kind == PLACE_OUTSIDE)
        question->place = (struct place){PLACE_METADATA, chunk->range, chunk->arena, false};
}

static struct place find_address(const struct heap *heap, const struct memory *memory,
                                 uint64_t address, note_vec *notes)
{
    struct question question = {.address = address};
    CLEANUP(walk_free)
    struct walk walk = {.glibc = glibc_of(heap),
                        .memory = memory,
                        .visit = answer,
                        .context = &question,
                        .notes = notes};
    arenas_walk(&walk);
    return question.place;
}

const struct allocator glibc_allocator = {
    .name = "glibc",
    .terms = &glibc_terms,
    .heap_bytes = sizeof(struct glibc),
    .find = find,
    .describe = describe,
    .explain_no_census = explain_no_census,
    .count = glibc_count,
    .find_address = find_address,
    .take_inventory = glibc_take_inventory,
};
