#include "symbolize/foreign_frames.h"

#include <regex.h>

#include "heap/allocator.h"
#include "profile/edit.h"

/* The limits bound the time that a pattern from a file can take. An allocator's frames are looked
 * for only among the innermost MAX_ALLOCATOR_FRAMES. */
enum { MAX_PATTERN_LEN = 4096, MAX_NESTING = 8, MAX_ALLOCATOR_FRAMES = 16, MAX_NAME_LEN = 1024 };

/* Translates RE2's syntax into POSIX's. It refuses what could take the C library exponential time:
 * counts, back-references and repeated groups. Anchors are dropped, since the whole name must match
 * anyway. */
static bool translate(const char *pattern, byte_vec *out)
{
    int depth = 0;
    for (const char *at = pattern, *end; *at; at = end) {
        const char *instead = NULL;
        bool repeats_more = out->len && strchr(")*+?", *vec_last(out)) &&
                            (out->len < 2 || out->at[out->len - 2] != '\\');
        end = at + 1;
        if (*at == '\\' && at[1]) {
            end++;
            instead = at[1] == 'd'   ? "[0-9]"
                      : at[1] == 'w' ? "[0-9A-Za-z_]"
                      : at[1] == 's' ? " "
                                     : NULL;
            if (strchr("<>:/ -", at[1]))
                at++;
            else if (!instead && !strchr(".[](){}*+?|^$\\", at[1]))
                return false;
        } else if (*at == '[') {
            end = at[1] ? strchr(at + 2, ']') : NULL;
            if (!end || memchr(at, '\\', (size_t)(end - at)) || at[1] == '[')
                return false;
            end++;
        } else if (starts_with(at, "(?:")) {
            end += 2;
            instead = "(";
        } else if (*at == '^' || *at == '$' || (*at == '?' && repeats_more && at[-1] != ')')) {
            instead = "";
        } else if (*at == '{' || (strchr("*+", *at) && repeats_more)) {
            return false;
        }
        depth += (*at == '(') - (*at == ')');
        if (depth < 0 || depth > MAX_NESTING)
            return false;
        vec_append(out, instead ? instead : at, instead ? strlen(instead) : (size_t)(end - at));
    }
    return true;
}

static bool compile(regex_t *compiled, const char *pattern)
{
    AUTO_VEC byte_vec posix = {0};
    vec_append(&posix, "^(", 2);
    if (strlen(pattern) > MAX_PATTERN_LEN || !translate(pattern, &posix))
        return false;
    vec_append(&posix, ")$", 3);
    return !regcomp(compiled, (const char *)posix.at, REG_EXTENDED | REG_NOSUB);
}

/* Returns the name without its parameters, as pprof matches it. The caller frees the string. */
static char *bare_name(const char *name)
{
    name += *name == '.';
    const char *end = name;
    while (*(end += strcspn(end, "(")) && (starts_with(end, "(anonymous namespace)") ||
                                           (end - name >= 8 && starts_with(end - 8, "operator()"))))
        end++;
    return text_copy_n(name, MIN((size_t)(end - name), MAX_NAME_LEN));
}

/* Sets `functions[i]` to `value` for each function that matches the pattern. Returns false if the
 * pattern cannot be compiled. */
static bool mark(const struct profile *profile, uint32_t pattern, bool value, bool *functions)
{
    regex_t compiled;
    if (!pattern || !compile(&compiled, profile_text(profile, pattern)))
        return !pattern;
    for (uint32_t i = 0; i < profile->functions.entries.len; i++) {
        AUTO_FREE char *name = bare_name(profile_text(profile, profile_function(profile, i)->name));
        functions[i] = *name && !regexec(&compiled, name, 0, NULL, 0) ? value : functions[i];
    }
    regfree(&compiled);
    return true;
}

static bool is_allocators(const struct profile *profile, struct frame_judge *judge,
                          const struct function *function)
{
    static const char *const sure[] = {"tcmalloc::", "MallocHook",
                                       "do_malloc",  "mi_malloc",
                                       "_mi_",       "(anonymous namespace)::do_malloc"};
    /* A program's own names may start so too. */
    static const char *const likely[] = {"_rjem_", "je_", "tc_"};
    AUTO_FREE char *name = bare_name(profile_text(profile, function->name));
    for (size_t i = 0; i < COUNT_OF(sure); i++)
        if (starts_with(name, sure[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(likely); i++)
        if (starts_with(name, likely[i]) &&
            (strstr(name, "alloc") || strstr(name, "new") || strstr(name, "prof_")))
            return true;
    return own_frames()->owns_name(judge, name, profile_text(profile, function->file));
}

static bool is_in_allocators_library(const struct profile *profile, const struct location *location)
{
    const char *path = location->mapping == NONE
                           ? ""
                           : profile_text(profile, profile->mappings.at[location->mapping].path);
    return own_frames()->is_library(path);
}

bool location_is_allocators(const struct profile *profile, const struct location *location)
{
    struct frame_judge *judge = own_frames()->open(NULL);
    bool is_named_so =
        location->line_count &&
        is_allocators(profile, judge,
                      profile_line_function(profile, location, location->line_count - 1));
    own_frames()->close(judge);
    return is_named_so || is_in_allocators_library(profile, location);
}

enum fate { STAYS, GOES, LOSES_INLINED_CALLS };

/* Returns the fate of each location, in an array that the caller frees. Dropping a function also
 * drops all that was inlined into it. */
static uint8_t *classify_locations(struct profile *profile, const bool *functions)
{
    uint8_t *fates = alloc_zeroed(profile->locations.len, 1);
    vec_each (location, &profile->locations) {
        uint32_t inner = location->line_count;
        while (inner && !functions[profile->lines.at[location->first_line + inner - 1].function])
            inner--;
        if (!inner)
            continue;
        fates[location - profile->locations.at] =
            inner == location->line_count ? GOES : LOSES_INLINED_CALLS;
        if (inner < location->line_count) {
            location->first_line += inner;
            location->line_count -= inner;
        }
    }
    return fates;
}

/* Cuts each stack at the outermost dropped frame among its innermost `max_depth`. As in pprof,
 * dropped frames at the outer end of the stack do not count. */
static void cut_stacks(struct profile *profile, const uint8_t *fates, uint32_t max_depth)
{
    vec_each (sample, &profile->samples) {
        const uint32_t *stack = profile_stack(profile, sample);
        uint32_t end = sample->depth;
        while (end && fates[stack[end - 1]] == GOES)
            end--;
        /* A stack that has only the allocator's frames keeps its outermost one. */
        uint32_t cut = end || !sample->depth || max_depth == UINT32_MAX ? 0 : sample->depth - 1;
        for (uint32_t i = MIN(end, max_depth); i-- && !cut;)
            cut = fates[stack[i]] == GOES ? i + 1 : fates[stack[i]] ? i : 0;
        sample->first_frame += cut;
        sample->depth -= cut;
    }
}

static void honour_patterns(struct profile *profile)
{
    AUTO_FREE bool *functions = alloc_zeroed(profile->functions.entries.len, sizeof *functions);
    if (!mark(profile, profile->drop_frames, true, functions) ||
        !mark(profile, profile->keep_frames, false, functions)) {
        notes_add(&profile->notes, NOTE_FRAMES_KEPT,
                  "the file's drop_frames or keep_frames is too intricate a pattern to apply, so "
                  "those frames stay; name them with --skip");
        return;
    }
    AUTO_FREE uint8_t *fates = classify_locations(profile, functions);
    cut_stacks(profile, fates, UINT32_MAX);
}

static void cut_allocators(struct profile *profile)
{
    AUTO_FREE bool *functions = alloc_zeroed(profile->functions.entries.len, sizeof *functions);
    struct frame_judge *judge = own_frames()->open(NULL);
    for (uint32_t i = 0; i < profile->functions.entries.len; i++)
        functions[i] = is_allocators(profile, judge, profile_function(profile, i));
    own_frames()->close(judge);
    AUTO_FREE uint8_t *fates = classify_locations(profile, functions);
    for (size_t i = 0; i < profile->locations.len; i++)
        if (is_in_allocators_library(profile, &profile->locations.at[i]))
            fates[i] = GOES;
    cut_stacks(profile, fates, MAX_ALLOCATOR_FRAMES);
}

void foreign_frames_cut(struct profile *profile)
{
    bool counts_bytes = false;
    vec_each (type, &profile->types)
        counts_bytes |= !strcmp(profile_text(profile, type->unit), "bytes");
    if (profile->drop_frames)
        honour_patterns(profile);
    if (counts_bytes)
        cut_allocators(profile);
    profile_prune(profile);
}
