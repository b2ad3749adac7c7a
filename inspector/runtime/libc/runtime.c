#include "runtime/libc/runtime.h"

#include "base/ranges.h"
#include "base/units.h"
#include "heap/thread_storage.h"
#include "runtime/libc/crashes.h"
#include "target/ended_threads.h"
#include "target/musl_threads.h"

/* glibc's struct pthread has `specific_1stblock`, which is 32 entries of a sequence number and a
 * value, and right after it `specific`, which is 32 pointers to such blocks. */
enum { FIRST_KEYS_BYTES = 32 * 16, KEY_BLOCKS_BYTES = 32 * 8 };

/* `specific[0]` points at `specific_1stblock`, which gives both away without a known offset. */
static bool find_keys(void *context, uint64_t address, const uint64_t *words)
{
    if (words[0] != address - FIRST_KEYS_BYTES)
        return true;
    *(struct range *)context = (struct range){words[0], address + KEY_BLOCKS_BYTES};
    return false;
}

static struct thread_layout find_thread(struct image image, const struct thread *thread,
                                        note_vec *notes)
{
    struct thread_memory found = thread_memory_find(image.scope->target, image.memory, thread);
    struct range keys = {found.descriptor.end, found.descriptor.end};
    if (found.keys.end)
        keys = found.keys;
    else
        memory_scan(image.memory, found.descriptor, find_keys, &keys);
    if (thread_memory_is_blank(image.memory, thread))
        notes_add(notes, NOTE_ROOTS_MISSING,
                  "the core has only zeros for the stacks of some threads, as an older gcore "
                  "writes for glibc 2.42 and later, so what only they point to looks lost; use "
                  "the kernel's core, or -p PID");
    return (struct thread_layout){found.stack, found.descriptor, keys};
}

static void list_ended(struct image image, thread_layout_vec *ended)
{
    AUTO_VEC thread_memory_vec found = ended_threads_list(image.scope->target, image.memory);
    vec_each (thread, &found)
        vec_push(ended, {.stack = thread->stack, .descriptor = thread->descriptor});
}

static void list_tls_blocks(struct image image, const struct module *module, size_t count,
                            tls_block_vec *blocks)
{
    const struct target *target = image.scope->target;
    struct tls_place place = storage_of_module(image.scope, image.memory, module);
    for (size_t i = 0; place.number && i < count; i++)
        vec_push(blocks,
                 {thread_tls_block(target, image.memory, &vec_at(&target->threads, i), place),
                  !place.offset});
}

struct state_search {
    struct image image;
    const range_vec *heap_pages;
    u64_vec *states;
};

static bool add_state(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    vec_push(((struct state_search *)context)->states, words[0]);
    return true;
}

static bool add_listed_states(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct state_search *search = context;
    const struct mappings *mappings = &search->image.scope->target->mappings;
    const struct mapping *list = words[0] % PAGE ? NULL : mappings_find(mappings, words[0]);
    if (list && !mapping_is_file(list) && !ranges_find(search->heap_pages, words[0]))
        memory_scan(search->image.memory,
                    (struct range){words[0], MIN(words[0] + PAGE, list->range.end)}, add_state,
                    search);
    return true;
}

/* From 2.41 on, glibc keeps the states of getrandom in droppable pages. A global of the library
 * points at a mapping of its own, which lists the states that no thread has. */
static void list_droppable(struct image image, const range_vec *heap_pages, u64_vec *addresses)
{
    struct state_search search = {image, heap_pages, addresses};
    vec_each (module, &image.scope->modules->list)
        if (path_is_c_library(module->path) || (module->is_main && !module->header.dynamic))
            memory_scan(image.memory, module_data(module, &image.scope->target->mappings),
                        add_listed_states, &search);
}

/* glibc exports `errno` as a thread-local symbol, whose value is its offset in the block. */
static int read_errno(struct image image, const struct thread *thread)
{
    uint64_t value;
    if (memory_uint(image.memory, musl_thread_errno(image.scope->target, image.memory, thread),
                    sizeof(int), &value))
        return (int)(value & INT32_MAX);
    vec_each (module, &image.scope->modules->list) {
        uint64_t symbol = path_is_c_library(module->path) || !module->header.dynamic
                              ? module_symbol(image.scope, module, "errno")
                              : 0;
        uint64_t block =
            symbol ? thread_tls_block(image.scope->target, image.memory, thread,
                                      storage_of_module(image.scope, image.memory, module))
                   : 0;
        if (block && memory_uint(image.memory, block + symbol - module->bias, sizeof(int), &value))
            return (int)(value & INT32_MAX);
    }
    return 0;
}

static const struct thread_rules threads = {find_thread, list_ended, list_tls_blocks, read_errno,
                                            list_droppable};

const struct runtime libc_runtime = {.name = "libc", .threads = &threads, .crashes = &libc_crashes};
