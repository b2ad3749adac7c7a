#include "runtime/runtimes.h"

#include <assert.h>

#include "base/ranges.h"
#include "base/text.h"
#include "runtime/cpython/runtime.h"
#include "runtime/cxx/runtime.h"
#include "runtime/go/runtime.h"
#include "runtime/jvm/runtime.h"
#include "runtime/libc/runtime.h"
#include "runtime/rust/runtime.h"
#include "runtime/v8/runtime.h"

static const struct runtime *const runtimes[] = {
    &libc_runtime, &cxx_runtime, &rust_runtime, &cpython_runtime,
    &jvm_runtime,  &v8_runtime,  &go_runtime,
};

static void add_runtime(struct runtime_set *set, const struct runtime *runtime, bool is_present)
{
    if (runtime->threads) {
        assert(!set->threads);
        set->threads = runtime->threads;
    }
    if (runtime->match_words) {
        assert(!set->match_words);
        set->match_words = runtime->match_words;
        set->trusts_patterns = is_present;
    }
    if (runtime->vtables) {
        assert(!set->vtables);
        set->vtables = runtime->vtables;
        set->has_vtables = is_present;
    }
    if (runtime->objects) {
        assert(!set->objects);
        set->objects = runtime->objects;
    }
    set->has_array_cookies |= runtime->has_array_cookies && is_present;
}

struct runtime_set runtimes_detect(const struct heap_scope *scope)
{
    struct runtime_set set = {0};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        add_runtime(&set, runtimes[i],
                    scope && runtimes[i]->is_present && runtimes[i]->is_present(scope));
    assert(set.threads && set.match_words && set.vtables && set.objects);
    return set;
}

managed_heap_vec runtimes_find_managed_heaps(struct image image)
{
    managed_heap_vec heaps = {0};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        struct managed_heap heap = {0};
        if (runtimes[i]->find_managed_heap)
            runtimes[i]->find_managed_heap(image, &heap);
        ranges_merge(&heap.ranges);
        if (heap.ranges.len)
            vec_push(&heaps, heap);
        else
            vec_free(&heap.ranges);
    }
    return heaps;
}

void managed_heaps_free(managed_heap_vec *heaps)
{
    vec_each (heap, heaps)
        vec_free(&heap->ranges);
    vec_free(heaps);
}

static const struct type_rules *rules_of(size_t runtime)
{
    static const struct type_rules none = {0};
    return runtimes[runtime]->types ? runtimes[runtime]->types : &none;
}

const struct container *runtimes_find_container(const struct type *type,
                                                struct part parts[MAX_PARTS])
{
    const char *name = type_name(type);
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        const struct type_rules *rules = rules_of(i);
        for (size_t row = 0; row < rules->container_count; row++) {
            const struct container *container = &rules->containers[row];
            bool is_named_so = rules->name_starts_with
                                   ? rules->name_starts_with(name, container->name)
                                   : starts_with(name, container->name);
            if (is_named_so && container_fits(container, type, parts))
                return container;
        }
    }
    return NULL;
}

bool runtimes_is_library_type(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (rules_of(i)->is_library_type && rules_of(i)->is_library_type(name))
            return true;
    return false;
}

bool runtimes_is_internal_type(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (rules_of(i)->is_internal_type && rules_of(i)->is_internal_type(name))
            return true;
    return false;
}

bool runtimes_is_owning_pointer(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (rules_of(i)->is_owning_pointer && rules_of(i)->is_owning_pointer(name))
            return true;
    return false;
}

bool runtimes_is_vtable_member(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (rules_of(i)->is_vtable_member && rules_of(i)->is_vtable_member(name))
            return true;
    return false;
}

const char *runtimes_written_member_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (rules_of(i)->written_member_name)
            name = rules_of(i)->written_member_name(name);
    return name;
}

void runtimes_shorten_variable_name(char *name)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (rules_of(i)->shorten_variable_name)
            rules_of(i)->shorten_variable_name(name);
}

const struct type *runtimes_type_of_wide_vtable(struct type_table *types, struct debug_info *info,
                                                uint64_t address)
{
    const struct type *type = NULL;
    for (size_t i = 0; !type && i < COUNT_OF(runtimes); i++)
        if (rules_of(i)->type_of_wide_vtable)
            type = rules_of(i)->type_of_wide_vtable(types, info, address);
    return type;
}

bool runtimes_is_header_only(const struct memory *memory, struct range object)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->is_header_only && runtimes[i]->is_header_only(memory, object))
            return true;
    return false;
}

bool runtimes_owns_function(const char *name, const char *file)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->crashes && runtimes[i]->crashes->owns_function &&
            runtimes[i]->crashes->owns_function(name, file))
            return true;
    return false;
}

struct last_words runtimes_last_words(const struct dying_thread *dying)
{
    struct last_words words = {0};
    for (size_t i = 0; !words.kind && i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->crashes && runtimes[i]->crashes->last_words)
            words = runtimes[i]->crashes->last_words(dying);
    return words;
}
