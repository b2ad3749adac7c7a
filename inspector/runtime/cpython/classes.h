/* Python's classes, each read once from its type object. */
#pragma once

#include "runtime/cpython/reader.h"

/* The built-in class that a class derives from, among those that need a reading of their own. */
enum python_form {
    FORM_PLAIN,
    FORM_INT,
    FORM_FLOAT,
    FORM_STR,
    FORM_BYTES,
    FORM_BYTEARRAY,
    FORM_ARRAY,
    FORM_TUPLE,
    FORM_LIST,
    FORM_DICT,
    FORM_SET,
    FORM_DEQUE,
    FORM_TYPE,
    FORM_MODULE,
    FORM_FUNCTION,
    FORM_CELL,
    FORM_CODE,
    FORM_FRAME,
    FORM_GENERATOR,
    FORM_TRACEBACK,
    FORM_EXCEPTION,
    FORM_WEAK,
    FORM_LRU_CACHE,
    FORM_LRU_LINK,
    FORM_TASK,
    FORM_NDARRAY,
};

/* A reference at a fixed offset, such as one of __slots__. */
struct python_member {
    uint64_t offset;
    const char *label;
};

struct python_class {
    struct object_kind kind;
    enum python_form form;
    bool is_exact; /* It is the built-in class of its form, and no subclass. */
    bool has_managed_dict, has_inline_values;
    uint32_t header; /* The bytes that an instance has before its start. */
    uint64_t basic_size, item_size;
    int64_t dict_offset;
    uint64_t cached_keys; /* The names of the attributes that its instances share, or 0. */
    uint64_t cached_key_count;
    VEC(struct python_member) members;
};

/* Returns the class whose type object lies at the address, or null if none does. */
const struct python_class *class_at(struct object_reader *self, uint64_t address);

/* Returns the class of an object, or null if there is no object. */
static inline const struct python_class *class_of(struct object_reader *self, uint64_t object)
{
    return object ? class_at(self, word_at(self, object + self->at.object_type)) : NULL;
}

static inline bool has_form(struct object_reader *self, uint64_t object, enum python_form form)
{
    const struct python_class *class = class_of(self, object);
    return class && class->form == form;
}

void classes_free(struct object_reader *self);
