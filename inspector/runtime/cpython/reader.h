/* The state that the files of this folder share, and their reads of single words. */
#pragma once

#include "base/intern.h"
#include "base/units.h"
#include "runtime/cpython/layout.h"
#include "runtime/objects.h"

struct python_class;

struct object_reader {
    struct object_source source;
    struct python_layout at;
    uint64_t runtime; /* The address of _PyRuntime. */
    struct range evaluator;

    struct map class_of_address;
    VEC(struct python_class *) classes;
    struct map kind_of_detail;
    VEC(struct object_kind *) detailed_kinds;
    struct map label_of_name; /* From the address of a string to an index into `texts`. */
    struct intern texts;

    /* `describe` collects these. */
    u64_vec modules;
    uint64_t interned, interned_length; /* The table of interned strings, or 0. */
};

/* Finds the interpreter, chooses its layout, and proves it. */
bool reader_find_interpreter(struct object_reader *self, note_vec *notes);

static inline bool is_free_threaded(const struct object_reader *self)
{
    return self->at.local_count;
}

/* Returns 0 for what cannot be read. A core may leave out what lies in the interpreter's file. */
static inline uint64_t word_at(const struct object_reader *self, uint64_t address)
{
    uint64_t word;
    return memory_uint(self->source.cached, address, WORD, &word) ||
                   image_word(self->source.image, address, &word)
               ? word
               : 0;
}

static inline uint8_t byte_at(const struct object_reader *self, uint64_t address)
{
    return (uint8_t)(word_at(self, align_down(address, WORD)) >> address % WORD * 8);
}

static inline int32_t int_at(const struct object_reader *self, uint64_t address)
{
    return (int32_t)(word_at(self, align_down(address, WORD)) >> address % WORD * 8);
}

/* The ob_size of an object of variable size. */
static inline uint64_t size_of(const struct object_reader *self, uint64_t object)
{
    return word_at(self, object + self->at.object_bytes);
}

/* The live block around an address, or an empty range. */
static inline struct range block_at(const struct object_reader *self, uint64_t address)
{
    return self->source.object_at ? self->source.object_at(self->source.context, address)
                                  : (struct range){0};
}
