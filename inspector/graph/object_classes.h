/* The objects of one class have the same size and the same type, and are held by the same field. An
 * object then needs only the number of its class, which keeps the graph small. */
#pragma once

#include "base/intern.h"
#include "runtime/objects.h"
#include "unwind/types/type_table.h"

/* What a described object is to its owner. runtime/objects.h explains the words. */
enum object_form {
    OBJECT_WHOLE,
    OBJECT_FOLDED, /* it is an object, but a path shows it as the inside of its owner */
    OBJECT_PART,
    OBJECT_FORMS,
};

/* What is known of an object's type. The type_info with the number 0 says that nothing is. */
struct type_info {
    uint32_t name;      /* 0 if it is not known */
    uint32_t shown;     /* in a path, if that differs: the parts of a container go by its name */
    uint32_t hidden_by; /* the untyped field that points to it, or 0 */
    enum evidence evidence;
    bool is_text;
    uint64_t used; /* how many bytes were asked for; 0 if that varies */
    /* What starts `offset` bytes into it, once or as an array; or null. */
    const struct type *type;
    uint64_t offset;
    bool is_array;
    uint64_t spare; /* the unused capacity of all its objects together */

    /* The rest is for a described object, and for a part, which has the kind of its object. */
    const struct object_kind *kind;
    uint32_t charged_to; /* the name of that kind's type */
    enum object_form form;
    uint8_t stride; /* as in struct object_part */
};

struct object_class {
    uint64_t size;
    uint32_t bare; /* the class of this size of which nothing else is known */
    uint32_t type_info;
    uint32_t label;     /* the field, such as ".stock.items", or 0 */
    uint32_t name;      /* of its type, or else of its size */
    uint32_t path_name; /* its name in a path */
};

/* Every name and label is a number in `names`, where 0 is the empty text. */
struct object_classes {
    VEC(struct object_class) list;
    VEC(struct type_info) type_infos;
    struct intern names;
    struct map of_size, of_parts;
};

void classes_open(struct object_classes *classes);
void classes_close(struct object_classes *classes);

/* Returns the class of the objects of this size of which nothing else is known. */
uint32_t classes_of_size(struct object_classes *classes, uint64_t size);
/* Returns the class with the size of `class`, and with that type_info and label. If there are too
 * many classes already, it returns the bare one, so the object goes by its size. */
uint32_t classes_change(struct object_classes *classes, uint32_t class, uint32_t type_info,
                        uint32_t label);
/* Each of these two returns the number of what it adds. A name is added only once, and is cut if it
 * is very long. */
uint32_t classes_add_type_info(struct object_classes *classes, struct type_info type_info);
uint32_t classes_name(struct object_classes *classes, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns the label `outer` followed by `inner`. Two labels that read alike still differ in number,
 * unless they end in the same field of the same type. */
uint32_t classes_join_labels(struct object_classes *classes, uint32_t outer, uint32_t inner,
                             uint32_t field);

/* Returns a label that differs in number from the same text in any other type. */
uint32_t classes_label_in(struct object_classes *classes, const char *text, uint32_t type);

static inline const char *classes_text(const struct object_classes *classes, uint32_t name)
{
    return intern_get(&classes->names, name);
}

/* The name of the type that the bytes of such an object count for. */
static inline uint32_t classes_charged_name(const struct object_classes *classes,
                                            const struct object_class *class)
{
    const struct type_info *type_info = &classes->type_infos.at[class->type_info];
    return type_info->kind ? type_info->charged_to : class->name;
}
