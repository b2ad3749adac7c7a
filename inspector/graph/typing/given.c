#include "graph/typing/given.h"

#include "base/text.h"
#include "runtime/image.h"

#define NOT_GIVEN (NONE - 1)

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length && text[length - 1] == ' '; length--)
        text[length - 1] = '\0';
}

static bool take_suffix(char *text, const char *suffix)
{
    bool has_it = ends_with(text, suffix);
    text[strlen(text) - (has_it ? strlen(suffix) : 0)] = '\0';
    trim_end(text);
    return has_it;
}

static const struct type *find_type(struct graph *graph, const char *name)
{
    static const char *const words[] = {" ", "const ", "struct ", "class ", "union "};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        name += starts_with(name, words[i]) ? strlen(words[i]) : 0;
    for (int attempt = 0; attempt < 2; attempt++) {
        vec_each (module, &graph->scope->modules->list) {
            struct debug_info *info =
                module->is_main == !attempt ? image_dwarf(graph->scope, module) : NULL;
            const struct type *type = info ? type_named(graph->types, info, name) : NULL;
            /* A typedef may stand for the pointer. */
            if (type)
                return type->form == TYPE_POINTER ? type_target(type) : type;
        }
    }
    return NULL;
}

bool given_open(struct given_types *given, struct graph *graph, const name_vec *texts,
                struct error *error)
{
    for (size_t i = 0; texts && i < texts->len; i++) {
        const char *text = texts->at[i];
        size_t length = strcspn(text, "=");
        AUTO_FREE char *name = text_copy(text + length + (text[length] != 0));
        trim_end(name);
        bool is_array = take_suffix(name, "[]");
        if (!is_array)
            take_suffix(name, "*");
        vec_push(&given->list, {.text = text,
                                .field = text_copy_n(text, length),
                                .type = find_type(graph, name),
                                .is_array = is_array});
        trim_end(vec_last(&given->list)->field);
        if (!vec_last(&given->list)->type)
            return fail(error,
                        "--type: the DWARF of this program has no single type named '%s'; give its "
                        "whole name, with any namespace, and see that 'heapinspect info' finds the "
                        "debug files",
                        name);
    }
    return true;
}

void given_close(struct given_types *given)
{
    vec_each (each, &given->list)
        alloc_free(each->field);
    vec_free(&given->list);
    map_free(&given->of_field);
}

/* Whether `wanted` is the end of the name, from a whole word on. "a::b" and "a->b" are "a.b". */
static bool names_field(const char *wanted, const char *field)
{
    size_t left = strlen(wanted), at = strlen(field);
    while (left && at) {
        bool is_joint =
            left >= 2 && field[at - 1] == '.' &&
            (starts_with(wanted + left - 2, "::") || starts_with(wanted + left - 2, "->"));
        if (!is_joint && wanted[left - 1] != field[at - 1])
            return false;
        left -= is_joint ? 2 : 1;
        at--;
    }
    return !left && (!at || *wanted == '.' || strchr(".:", field[at - 1]));
}

struct given_type *given_find(struct given_types *given, const struct graph *graph, uint32_t field)
{
    if (!given->list.len)
        return NULL;
    uint32_t *index = map_at(&given->of_field, field);
    for (uint32_t i = 0; *index == NONE; i++)
        if (i == given->list.len ||
            names_field(given->list.at[i].field, classes_text(&graph->classes, field)))
            *index = i == given->list.len ? NOT_GIVEN : i;
    if (*index == NOT_GIVEN)
        return NULL;
    given->list.at[*index].is_met = true;
    return &given->list.at[*index];
}

void given_note(const struct given_types *given, note_vec *notes)
{
    vec_each (each, &given->list)
        if (!each->is_used)
            notes_add(notes, NOTE_TYPE_UNUSED, "--type '%s' had no effect: %s", each->text,
                      each->is_met ? "that type fits nothing that the field points to; for an "
                                     "array, write TYPE[]"
                                   : "no untyped pointer of that name leads into the heap; write "
                                     "the field as 'heapinspect types' does");
}
