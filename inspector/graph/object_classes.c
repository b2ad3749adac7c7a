#include "graph/object_classes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* The size, the type_info and the label of a class are packed into one key of 64 bits. */
enum { PART_BITS = 21, MAX_PARTS = 1 << PART_BITS, MAX_CLASSES = 1 << 20, MAX_NAME_LEN = 2048 };

void classes_open(struct object_classes *classes)
{
    *classes = (struct object_classes){0};
    intern_text(&classes->names, "");
    vec_push(&classes->type_infos, {0});
}

void classes_close(struct object_classes *classes)
{
    vec_free(&classes->list);
    vec_free(&classes->type_infos);
    intern_free(&classes->names);
    map_free(&classes->of_size);
    map_free(&classes->of_parts);
}

uint32_t classes_name(struct object_classes *classes, const char *format, ...)
{
    char name[MAX_NAME_LEN];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(name, sizeof name, format, arguments) >= (int)sizeof name)
        memcpy(name + sizeof name - sizeof "...", "...", sizeof "...");
    va_end(arguments);
    return intern_text(&classes->names, name);
}

uint32_t classes_label_in(struct object_classes *classes, const char *text, uint32_t type)
{
    char label[MAX_NAME_LEN + sizeof type];
    snprintf(label, MAX_NAME_LEN, "%s", text);
    size_t end = strlen(label) + 1;
    memcpy(label + end, &type, sizeof type);
    return intern_bytes(&classes->names, label, end + sizeof type);
}

uint32_t classes_join_labels(struct object_classes *classes, uint32_t outer, uint32_t inner,
                             uint32_t field)
{
    char label[MAX_NAME_LEN];
    if (!outer)
        return inner;
    snprintf(label, sizeof label, "%s%s", classes_text(classes, outer),
             classes_text(classes, inner));
    return classes_label_in(classes, label, field);
}

uint32_t classes_of_size(struct object_classes *classes, uint64_t size)
{
    uint32_t *class = map_at(&classes->of_size, size);
    if (*class == NONE) {
        uint32_t name = intern_text(&classes->names, human_bytes((double)size).text);
        *class = (uint32_t)classes->list.len;
        vec_push(&classes->list, {.size = size, .bare = *class, .name = name, .path_name = name});
    }
    return *class;
}

static uint32_t add_class(struct object_classes *classes, uint32_t bare, uint32_t type_info,
                          uint32_t label)
{
    struct object_class class = vec_at(&classes->list, bare);
    struct type_info known = vec_at(&classes->type_infos, type_info);
    class.type_info = type_info;
    class.label = label;
    class.name = known.name ? known.name : class.name;
    const char *shown = classes_text(classes, known.shown ? known.shown : class.name),
               *mark = evidence_mark(known.evidence);
    class.path_name =
        label ? classes_name(classes, "%s (%s)%s", classes_text(classes, label), shown, mark)
              : classes_name(classes, "%s%s", shown, mark);
    vec_push(&classes->list, class);
    return (uint32_t)classes->list.len - 1;
}

uint32_t classes_change(struct object_classes *classes, uint32_t class, uint32_t type_info,
                        uint32_t label)
{
    uint64_t bare = classes->list.at[class].bare;
    if (!(type_info | label) || (bare | type_info | label) >= MAX_PARTS)
        return (uint32_t)bare;
    uint64_t key = (bare << PART_BITS | type_info) << PART_BITS | label;
    uint32_t found = map_get(&classes->of_parts, key);
    if (found != NONE || classes->list.len >= MAX_CLASSES)
        return found != NONE ? found : (uint32_t)bare;
    return *map_at(&classes->of_parts, key) = add_class(classes, (uint32_t)bare, type_info, label);
}

uint32_t classes_add_type_info(struct object_classes *classes, struct type_info type_info)
{
    vec_push(&classes->type_infos, type_info);
    return (uint32_t)classes->type_infos.len - 1;
}
