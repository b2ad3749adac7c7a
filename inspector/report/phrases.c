#include "report/phrases.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"
#include "output/escape.h"

enum { MAX_NAME_COLUMNS = 64, MIN_BLOCK_SIZE = 1024, MAX_STRING_SIZE = 8192 };

char *capitalized(char *text)
{
    *text = (char)toupper((unsigned char)*text);
    return text;
}

char *phrase_amount(const struct suspects *suspects, uint64_t bytes)
{
    double percent =
        floor(100.0 * (double)bytes / (double)MAX(MAX(suspects->process_bytes, bytes), 1));
    return text_format("%s, %s%.0f%% of the process's memory", human_bytes((double)bytes).text,
                       percent < 1 ? "under " : "", fmax(percent, 1));
}

/* Replaces the arguments that are nested `depth` deep, and all within them, by dots. */
static char *without_arguments(const char *name, int depth)
{
    char *shorter = alloc_zeroed(4 * strlen(name) + 1, 1), *end = shorter;
    for (int level = 0; *name; name++) {
        level -= *name == '>' && level > 0;
        if (level < depth)
            *end++ = *name;
        if (*name == '<' && ++level == depth)
            end = stpcpy(end, "...");
    }
    return shorter;
}

char *phrase_name(const char *name)
{
    AUTO_FREE char *text = text_copy(name);
    for (int depth = 3; depth && strlen(text) > MAX_NAME_COLUMNS; depth--) {
        alloc_free(text);
        text = without_arguments(name, depth);
    }
    AUTO_FREE char *cut = text_shortened(text, MAX_NAME_COLUMNS, true);
    return text_format("`%s`", cut);
}

char *phrase_anchor(const struct anchor *anchor)
{
    if (anchor->natives)
        return text_copy(anchor->root);
    /* A verdict, such as that the objects are garbage, is a description in brackets. */
    if (anchor->storage == STORAGE_OTHER && anchor->is_named)
        return text_copy_n(anchor->root + 1, strlen(anchor->root) - 2);
    if (anchor->storage == STORAGE_OTHER)
        return text_format("a pointer in %s", anchor->root);
    bool is_frame = anchor->storage == STORAGE_STACK && !anchor->function;
    AUTO_FREE char *whole = text_format("%s%s", anchor->root, is_frame ? "" : anchor->path),
                   *name = phrase_name(whole);
    if (is_frame && *anchor->root == '[')
        return text_copy("a variable on a thread's stack");
    if (is_frame)
        return text_format("a variable in %s", name);
    if (anchor->function) {
        AUTO_FREE char *function = phrase_name(anchor->function);
        return text_format("the variable %s in %s", name, function);
    }
    if (anchor->storage == STORAGE_THREAD_LOCAL)
        return anchor->is_named ? text_format("the thread-local variable %s", name)
                                : text_copy("a thread's own record");
    return text_format("%s %s%s%s", anchor->is_named ? "the global" : "a global at", name,
                       anchor->module ? " of " : "", anchor->module ? anchor->module : "");
}

static void append_clue(char **text, const struct clue *clue, bool is_plural)
{
    static const char *const targets[] = {[CLUE_LITERAL] = "the literal",
                                          [CLUE_TABLE] = "a table with",
                                          [CLUE_GLOBAL] = "the global",
                                          [CLUE_FUNCTION] = "the function"};
    const char *verb = is_plural ? "point" : "points";
    if (clue->kind == CLUE_MODULE)
        text_append(text, " ", "that %s into %s", verb, clue->module);
    if (clue->kind <= CLUE_MODULE)
        return;
    AUTO_FREE char *name = phrase_name(clue->name);
    text_append(text, " ", "that %s to %s %s%s%s", verb, targets[clue->kind], name,
                clue->module ? " of " : "", clue->module ? clue->module : "");
}

static char *name_objects(const struct group *group, const char *count, bool is_plural)
{
    const char *ending = is_plural ? "s" : "", *space = *count ? " " : "";
    if (group->type) {
        AUTO_FREE char *type = phrase_name(group->type);
        if (group->is_buffer)
            return text_format("%s%s%s buffer%s of %s%s", count, space, type, ending,
                               group->sizes_vary ? "about " : "",
                               human_bytes((double)group->size).text);
        return text_format("%s%s%s object%s", is_plural ? count : "one", space, type, ending);
    }
    const char *noun = group->size >= MIN_BLOCK_SIZE && !(group->has_pointers && group->clue.kind)
                           ? "block"
                           : "object";
    if (group->is_text)
        noun = group->size >= MAX_STRING_SIZE ? "text block" : "string";
    char *text = text_format("%s%s%s%s%s of %s%s", count, !is_plural && *noun == 'o' ? "n" : "",
                             space, noun, ending, group->sizes_vary ? "about " : "",
                             human_bytes((double)group->size).text);
    append_clue(&text, &group->clue, is_plural);
    return text;
}

char *phrase_group(const struct group *group, const char *count)
{
    return name_objects(group, count ? count : "", true);
}

char *phrase_one(const struct group *group)
{
    return name_objects(group, "a", false);
}

char *phrase_collection(const struct collection *collection)
{
    static const char *const nouns[] = {[CONTAINER_ARRAY] = "array",
                                        [CONTAINER_TABLE] = "hash table",
                                        [CONTAINER_LIST] = "list",
                                        [CONTAINER_TREE] = "tree",
                                        [CONTAINER_MESH] = "linked structure",
                                        [CONTAINER_POOL] = "pool"};
    static const char *const spoken_with_vowel[] = {"a", "e", "i", "o",   "A",
                                                    "E", "I", "O", "lru", NULL};
    const char *noun = nouns[collection->kind];
    if (collection->type && collection->count == 1)
        return text_format("%s `%s`",
                           starts_with_any(collection->type, spoken_with_vowel) ? "an" : "a",
                           collection->type);
    if (!noun)
        return text_copy("");
    if (collection->count == 1)
        return text_format("%s %s", *noun == 'a' ? "an" : "a", noun);
    return text_format("%s %ss", human_count((double)collection->count).text, noun);
}

/* An estimate is given to three digits, so that it does not pass for a count. */
static struct short_text rough_count(uint64_t count)
{
    double unit = pow(10, fmax(floor(log10((double)MAX(count, 1))) - 2, 0));
    return human_count(round((double)count / unit) * unit);
}

char *phrase_interior(const struct interior *interior)
{
    char *text = text_copy("");
    for (size_t i = 0; i < MAX_CLASSES_INSIDE && interior->classes[i].name; i++) {
        AUTO_FREE char *name = phrase_name(interior->classes[i].name);
        uint64_t count = interior->classes[i].count;
        text_append(&text, " and ", "%s%s %s", interior->is_estimate && !i ? "about " : "",
                    (interior->is_estimate ? rough_count(count) : human_count((double)count)).text,
                    name);
    }
    if (*text)
        text_append(&text, " ", "objects");
    else if (interior->records)
        text_append(&text, "", "about %s records of %s bytes", rough_count(interior->records).text,
                    human_count((double)interior->stride).text);
    return text;
}

char *phrase_names(const struct texts *texts)
{
    char *text = text_copy("");
    for (size_t i = 0; i < MAX_TEXTS && texts->names[i]; i++)
        text_append(&text, i + 1 < MAX_TEXTS && texts->names[i + 1] ? ", " : " and ", "\"%s\"",
                    texts->names[i]);
    return text;
}
