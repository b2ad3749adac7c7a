/* A growable array. A vector of all zeros is empty. Growth moves the elements, so keep indexes and
 * not pointers. The macros evaluate `v` more than once. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t len, cap;                                                                           \
    }

typedef VEC(uint8_t) byte_vec;
typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(const char *) name_vec;
typedef VEC(char *) text_vec; /* which owns its strings */

/* The index that refers to nothing. */
#define NONE UINT32_MAX

static inline void *vec_grown(void *at, size_t *cap, size_t needed, size_t size)
{
    if (at && needed <= *cap)
        return at;
    *cap = MAX(needed, *cap * 2 + 8);
    return alloc_resize(at, *cap, size);
}

/* Makes room for `more` elements beyond the present length. */
#define vec_reserve(v, more)                                                                       \
    ((v)->at = vec_grown((v)->at, &(v)->cap, (v)->len + (more), sizeof *(v)->at))

/* Appends `more` uninitialized elements, and gives a pointer to the first. `more` is evaluated more
 * than once. */
#define vec_extend(v, more) (vec_reserve(v, more), (v)->len += (more), (v)->at + (v)->len - (more))

/* Appends one element, given as a value or as an initializer in braces. */
#define vec_push(v, ...)                                                                           \
    do {                                                                                           \
        __typeof__(*(v)->at) pushed_ = __VA_ARGS__;                                                \
        *vec_extend(v, 1) = pushed_;                                                               \
    } while (0)

#define vec_append(v, source, count)                                                               \
    do {                                                                                           \
        size_t count_ = (count);                                                                   \
        if (count_)                                                                                \
            memcpy(vec_extend(v, count_), source, count_ * sizeof *(v)->at);                       \
    } while (0)

/* Loops with `item` pointing at each element. The vector must not grow during the loop. */
#define vec_each(item, v)                                                                          \
    for (__auto_type item = (v)->at; item && item < (v)->at + (v)->len; item++)

#define vec_sort(v, compare)                                                                       \
    ((v)->len > 1 ? qsort((v)->at, (v)->len, sizeof *(v)->at, compare) : (void)0)

/* Gives an element, and aborts if the index is out of range. That would be a bug of ours, so an
 * index from a target must be checked first. */
#define vec_at(v, index) ((v)->at[vec_checked((v)->at, (v)->len, index)])

static inline size_t vec_checked(const void *at, size_t len, size_t index)
{
    if (!at || index >= len)
        abort();
    return index;
}

/* Gives a pointer to the last element. The vector must not be empty. */
#define vec_last(v) (&(v)->at[(v)->len - 1])
#define vec_free(v) (alloc_free((v)->at), (v)->at = NULL, (v)->len = (v)->cap = 0)

/* Frees a local vector when it goes out of scope. This works because `at` is its first member. */
#define AUTO_VEC CLEANUP(free_indirect)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void texts_free(text_vec *texts)
{
    vec_each (text, texts)
        alloc_free(*text);
    vec_free(texts);
}
