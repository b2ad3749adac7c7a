#include "graph/roots.h"

/* Demangled names of templates can run to many kilobytes. */
enum { MAX_SUBJECT_LEN = 1000, MAX_FUNCTION_LEN = 800 };

char *root_name_with_fields(const struct root_name *name, const char *fields)
{
    static const char *const suffixes[] = {[STORAGE_GLOBAL] = "",
                                           [STORAGE_THREAD_LOCAL] = " (thread-local)",
                                           [STORAGE_STACK] = " (stack)",
                                           [STORAGE_OTHER] = ""};
    const char *space = name->storage == STORAGE_OTHER && *fields ? " " : "";
    return text_format("%s%s%s%s%s%s", name->subject, space, fields, name->function ? " in " : "",
                       name->function ? name->function : "", suffixes[name->storage]);
}

uint32_t root_names_add(struct root_names *names, enum root_storage storage, const char *subject,
                        const char *function)
{
    struct root_name name = {
        .subject = intern_take(&names->parts, text_copy_n(subject, MAX_SUBJECT_LEN)),
        .function =
            function ? intern_take(&names->parts, text_copy_n(function, MAX_FUNCTION_LEN)) : NULL,
        .storage = storage};
    AUTO_FREE char *text = root_name_with_fields(&name, "");
    uint32_t index = intern_text(&names->texts, text);
    name.text = intern_get(&names->texts, index);
    if (index == names->list.len)
        vec_push(&names->list, name);
    return index;
}

void root_names_free(struct root_names *names)
{
    vec_free(&names->list);
    intern_free(&names->texts);
    intern_free(&names->parts);
}

static int by_claim(const void *left, const void *right)
{
    const struct root *a = left, *b = right;
    if (a->class != b->class)
        return COMPARE(a->class, b->class);
    if (a->priority != b->priority)
        return COMPARE(a->priority, b->priority);
    /* A global's thread is NONE, which wraps to 0 here, so that it comes before any thread's word.
     */
    if (a->thread != b->thread)
        return COMPARE(a->thread + 1, b->thread + 1);
    return COMPARE(a->address, b->address);
}

void roots_order(root_vec *roots, struct root_names *names)
{
    AUTO_FREE uint32_t *pointers = alloc_zeroed(names->list.len, sizeof *pointers);
    vec_sort(roots, by_claim);
    vec_each (root, roots)
        if (root->class == ROOT_VARIABLE && root->thread == NONE)
            vec_at(&names->list, root->name).has_head_start =
                ++pointers[root->name] >= MIN_POINTERS_OF_STATE;
}
