/* What tells an object from others of its class: the name of a function, or an array's shape. */
#pragma once

#include "runtime/cpython/classes.h"

/* Returns the kind of the object, which is that of its class if there is nothing more to say. */
const struct object_kind *details_kind(struct object_reader *self, const struct python_class *class,
                                       uint64_t object);

/* The fields of a numpy array, as they follow the object's header in numpy 1 and 2. */
struct ndarray {
    uint64_t data;
    int32_t rank, padding;
    uint64_t shape, strides, base, dtype;
    uint32_t flags;
};

/* It is all zeros if it cannot be read. */
struct ndarray ndarray_at(const struct object_reader *self, uint64_t object);

/* Whether the array's elements are or have references. */
bool ndarray_has_objects(const struct object_reader *self, const struct ndarray *array);

void details_free(struct object_reader *self);
