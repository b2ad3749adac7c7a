#include "symbolize/symbolize.h"

#include "base/text.h"
#include "profile/edit.h"
#include "symbolize/empty_warnings.h"
#include "symbolize/foreign_frames.h"
#include "symbolize/module_notes.h"
#include "symbolize/stale_code.h"
#include "symbolize/trim.h"

struct naming {
    struct profile *profile;
    struct binary_cache *binaries;
    struct map function_of_frame; /* most frames share their function with others */
    bool has_only_returns;        /* no address is of an instruction that was interrupted */
};

static uint32_t add_mapping(struct profile *profile, struct map *by_start,
                            const struct mapping *code, const char *build_id)
{
    uint32_t *index = map_at(by_start, code->range.start);
    if (*index == NONE) {
        *index = (uint32_t)profile->mappings.len;
        vec_push(&profile->mappings, {.range = code->range,
                                      .offset = code->offset,
                                      .path = profile_string(profile, code->path),
                                      .build_id = profile_string(profile, build_id)});
    }
    return *index;
}

static void set_mappings(struct profile *profile, const struct modules *modules,
                         const struct mappings *mappings, uint64_t page_size)
{
    CLEANUP(map_free) struct map by_start = {0};
    struct mapping code;
    vec_each (module, &modules->list)
        if (module->is_main && module_code(module, 0, page_size, &code))
            add_mapping(profile, &by_start, &code, module->build_id);
    vec_each (location, &profile->locations) {
        const struct module *module = modules_find(modules, location->address);
        const struct mapping *other = mappings_find(mappings, location->address);
        if (module && module_code(module, location->address, page_size, &code) &&
            range_has(code.range, location->address))
            location->mapping = add_mapping(profile, &by_start, &code, module->build_id);
        else if (other && !module && mapping_may_hold_code(other))
            location->mapping = add_mapping(profile, &by_start, other, "");
    }
}

static uint32_t add_function(struct naming *naming, const struct location *location,
                             const struct frame *frame)
{
    struct profile *profile = naming->profile;
    /* A binary keeps one copy of each string, so their addresses identify a function. */
    uintptr_t identity[] = {(uintptr_t)frame->system_name, (uintptr_t)frame->file,
                            frame->start_line};
    uint32_t *known = map_at(&naming->function_of_frame, hash_bytes(identity, sizeof identity));
    if (*known != NONE && *frame->name)
        return *known;
    AUTO_FREE char *address = *frame->name ? NULL : profile_address_name(profile, location);
    struct function function = {profile_string(profile, address ? address : frame->name),
                                profile_string(profile, frame->system_name),
                                profile_string(profile, frame->file), frame->start_line};
    return *known = profile_add_function(profile, function);
}

static void name_location(struct naming *naming, struct location *location, struct frames frames)
{
    struct profile *profile = naming->profile;
    if (!frames.len)
        return;
    location->first_line = (uint32_t)profile->lines.len;
    location->line_count = (uint32_t)frames.len;
    for (size_t i = 0; i < frames.len; i++)
        vec_push(&profile->lines,
                 {add_function(naming, location, &frames.at[i]), frames.at[i].line});
    profile->mappings.at[location->mapping].has_lines |= frames.at[0].line != 0;
}

static void name_module(struct naming *naming, const struct modules *modules, struct module *module,
                        const u32_vec *locations)
{
    struct profile *profile = naming->profile;
    AUTO_VEC u64_vec addresses = {0};
    vec_each (index, locations)
        vec_push(&addresses, profile->locations.at[*index].address + 1);
    struct binary *binary = binary_cache_match(naming->binaries, modules, module,
                                               naming->has_only_returns ? &addresses : NULL);
    if (!binary) {
        module_notes_add(&profile->notes, modules, module);
        return;
    }
    vec_each (address, &addresses)
        *address -= module->bias + 1;
    binary_prepare(binary, &addresses);
    size_t unnamed = 0;
    for (size_t i = 0; i < locations->len; i++) {
        struct location *location = &profile->locations.at[locations->at[i]];
        name_location(naming, location, address_names_get(&binary->names, vec_at(&addresses, i)));
        profile->mappings.at[location->mapping].has_functions = true;
        unnamed += !location->line_count;
    }
    module_notes_add(&profile->notes, modules, module);
    if (unnamed && !path_is_system_runtime(module->path))
        notes_add_about(
            &profile->notes, NOTE_ADDRESSES_UNNAMED, module->path,
            "%s has no symbol for %zu of its %zu address%s; install its debug package, or "
            "pass --debug-dir or DEBUGINFOD_URLS",
            module->path, unnamed, locations->len, locations->len == 1 ? "" : "es");
}

/* Returns a vector of locations for each mapping. The caller frees the vectors and the array. */
static u32_vec *group_by_mapping(const struct profile *profile)
{
    u32_vec *groups = alloc_zeroed(profile->mappings.len, sizeof *groups);
    for (uint32_t i = 0; i < profile->locations.len; i++)
        if (profile->locations.at[i].mapping != NONE)
            vec_push(&groups[profile->locations.at[i].mapping], i);
    return groups;
}

static void warn_of_strays(struct profile *profile, const struct mappings *mappings)
{
    size_t strays = 0;
    vec_each (location, &profile->locations)
        strays += location->mapping == NONE && !location->line_count;
    if (strays && !mappings->list.len)
        notes_add(&profile->notes, NOTE_NO_MAPPINGS,
                  "there is no list of mappings, so frames stay addresses; add a line "
                  "MAPPED_LIBRARIES: and the process's /proc/PID/maps, or give a program that is "
                  "not position-independent with --exe");
    else if (strays)
        notes_add(&profile->notes, NOTE_UNKNOWN_CODE,
                  "%zu address%s in no known code, perhaps that of a library since unloaded; the "
                  "callers in the stack still show what led there",
                  strays, strays == 1 ? " is" : "es are");
}

/* A .heap file has no build IDs at all, so one warning serves all its modules. */
static void warn_of_unverified(struct profile *profile, const struct modules *modules)
{
    const struct module *first = NULL;
    size_t count = 0;
    vec_each (module, &modules->list) {
        if (modules->memory || module->match != MATCH_PLAUSIBLE ||
            path_is_system_runtime(module->path))
            continue;
        if (!module->binary->file->has_code) {
            notes_add_about(&profile->notes, NOTE_BINARY_UNVERIFIED, module->path,
                            "the names from %s are unverified: of a debug file alone, only the "
                            "size of its code can be checked; give the program too if in doubt",
                            module->binary->file->path);
            continue;
        }
        first = first && !module->is_main ? first : module;
        count++;
    }
    if (!first)
        return;
    AUTO_FREE char *others = count > 1
                                 ? text_format(" and %zu more file%s", count - 1, plural(count - 1))
                                 : text_copy("");
    notes_add_about(
        &profile->notes, NOTE_BINARY_UNVERIFIED, first->path,
        "the names from %s%s are unverified: the input has no build IDs, so a later build could "
        "pass for the one that ran; give that one with --exe or --debug-dir if in doubt",
        first->binary->file->path, others);
}

/* Names the locations, and returns the binary of each mapping in an array that the caller frees. */
static struct placed_binary *name_mappings(struct naming naming, const struct modules *modules)
{
    const struct profile *profile = naming.profile;
    AUTO_FREE u32_vec *groups = group_by_mapping(profile);
    struct placed_binary *placed = alloc_zeroed(profile->mappings.len, sizeof *placed);
    for (size_t i = 0; i < profile->mappings.len; i++) {
        struct module *module = modules_find(modules, profile->mappings.at[i].range.end - 1);
        if (!module)
            module = modules_find(modules, profile->mappings.at[i].range.start);
        if (naming.binaries && module && groups[i].len) {
            name_module(&naming, modules, module, &groups[i]);
            placed[i] = (struct placed_binary){module->binary, module->bias};
        }
        vec_free(&groups[i]);
    }
    map_free(&naming.function_of_frame);
    return placed;
}

void symbolize_threads(struct profile *profile, struct binary_cache *binaries,
                       struct modules *modules, const struct mappings *mappings, uint64_t page_size)
{
    set_mappings(profile, modules, mappings, page_size);
    alloc_free(name_mappings((struct naming){profile, binaries, {0}, false}, modules));
}

void symbolize_raw(struct profile *profile, struct binary_cache *binaries, struct modules *modules,
                   const struct mappings *mappings, uint64_t page_size)
{
    set_mappings(profile, modules, mappings, page_size);
    bool done = profile->is_foreign || trim_shared_allocator(profile);
    profile_prune(profile);
    AUTO_FREE struct placed_binary *placed =
        name_mappings((struct naming){profile, binaries, {0}, true}, modules);
    warn_of_strays(profile, mappings);
    stale_code_disown(profile, placed);
    warn_of_unverified(profile, modules);
    if (!done)
        trim_linked_allocator(profile, placed);
    if (profile->is_foreign)
        foreign_frames_cut(profile);
    empty_warnings_for_stacks(profile);
}

/* Some programs write link-time addresses, with a mapping whose range means nothing. */
static bool has_linked_addresses(const struct profile *profile,
                                 const struct profile_mapping *mapping, const u32_vec *locations)
{
    bool is_any_inside = false;
    vec_each (index, locations)
        is_any_inside |= range_has(mapping->range, profile->locations.at[*index].address);
    return (!mapping->range.start && !mapping->offset) || (profile->is_foreign && !is_any_inside);
}

static struct placed_binary name_stored_mapping(struct naming *naming, size_t index,
                                                const u32_vec *locations)
{
    const struct profile *profile = naming->profile;
    struct profile_mapping *stored = &profile->mappings.at[index];
    bool is_as_linked = has_linked_addresses(profile, stored, locations);
    if (is_as_linked) {
        stored->range = (struct range){0, UINT64_MAX};
        stored->offset = 0;
    }
    CLEANUP(mappings_free) struct mappings mappings = {0};
    CLEANUP(modules_free) struct modules modules = {0};
    mappings_add(&mappings, (struct mapping){.range = {stored->range.start,
                                                       MIN(stored->range.end, ADDRESS_LIMIT)},
                                             .offset = stored->offset,
                                             .path = profile_text(profile, stored->path),
                                             .build_id = profile_text(profile, stored->build_id),
                                             .access = MAY_READ | MAY_EXECUTE});
    modules_identify(&modules, &mappings, NULL, 0);
    if (!modules.list.len)
        return (struct placed_binary){0};
    struct module *module = modules.list.at;
    module->is_main = !index;
    module->is_as_linked = is_as_linked;
    if (!stored->has_functions || binary_cache_match(naming->binaries, &modules, module, NULL))
        name_module(naming, &modules, module, locations);
    warn_of_unverified(naming->profile, &modules);
    return (struct placed_binary){module->binary, module->bias};
}

static bool wants_names(const struct profile_mapping *mapping, bool improve)
{
    return mapping->path &&
           (!mapping->has_functions || (improve && mapping->build_id && !mapping->has_lines));
}

void symbolize_stored(struct profile *profile, struct binary_cache *binaries, bool improve)
{
    struct naming naming = {profile, binaries, {0}, true};
    AUTO_FREE u32_vec *groups = group_by_mapping(profile);
    AUTO_FREE struct placed_binary *placed = alloc_zeroed(profile->mappings.len, sizeof *placed);
    /* The warnings about a mapping that is looked at again are out of date. */
    for (size_t i = 0; i < profile->mappings.len; i++)
        if (groups[i].len && !profile->mappings.at[i].has_functions && profile->mappings.at[i].path)
            notes_drop_about(&profile->notes, profile_text(profile, profile->mappings.at[i].path));
    for (size_t i = 0; i < profile->mappings.len; i++) {
        const struct profile_mapping *mapping = &profile->mappings.at[i];
        bool had_names = mapping->has_functions;
        if (groups[i].len && wants_names(mapping, improve))
            placed[i] = name_stored_mapping(&naming, i, &groups[i]);
        if (had_names && placed[i].binary && mapping->has_lines)
            notes_drop_about(&profile->notes, profile_text(profile, mapping->path));
        vec_free(&groups[i]);
    }
    map_free(&naming.function_of_frame);
    if (notes_find(&profile->notes, NOTE_UNCUT))
        trim_linked_allocator(profile, placed);
    if (profile->is_foreign) {
        foreign_frames_cut(profile);
        empty_warnings_for_stacks(profile);
    }
}
