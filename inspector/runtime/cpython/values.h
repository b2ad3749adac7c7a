/* Reads Python's strings, tuples and dictionaries. */
#pragma once

#include "runtime/cpython/classes.h"

/* Returns a new string of at most `max` characters, or null if the object is no str. */
char *str_text(struct object_reader *self, uint64_t object, size_t max);
bool str_is_interned(struct object_reader *self, uint64_t object);
/* Returns the address at which the fields of a str end. */
uint64_t str_end(const struct object_reader *self, uint64_t object);

/* Returns a dot and the string, which lasts as long as the reader. Names in a program's code are
 * interned identifiers, and any other string may be data, so for that it returns null. */
const char *label_of(struct object_reader *self, uint64_t name);

/* Returns the name of a function or a class as the reader keeps it, or null if it is no str. */
const char *name_of(struct object_reader *self, uint64_t name);

/* The length is 0 for what is no tuple. */
uint64_t tuple_length(struct object_reader *self, uint64_t object);

static inline uint64_t tuple_item(const struct object_reader *self, uint64_t object, uint64_t index)
{
    return word_at(self, object + self->at.tuple_items + WORD * index);
}

/* The entries of a dictionary, or the attributes of an instance. An entry may be empty. */
struct dict_table {
    uint64_t keys;    /* The address of the keys object. */
    uint64_t entries; /* That of the first entry. */
    uint64_t values;  /* That of the first value if the keys are shared, and otherwise 0. */
    uint64_t count, entry_bytes;
};

struct dict_entry {
    uint64_t key, value; /* The value is 0 if the entry is empty. */
    uint64_t address;    /* Of the word that has the value. */
};

/* `values` is as in the result. The count is bounded by the block that the keys lie in. */
struct dict_table table_of_keys(struct object_reader *self, uint64_t keys, uint64_t values);
struct dict_table table_of_dict(struct object_reader *self, uint64_t dict);
struct dict_entry table_entry(const struct object_reader *self, const struct dict_table *table,
                              uint64_t index);

/* Returns the value under a name among the first entries of a dictionary, or 0. */
uint64_t dict_find(struct object_reader *self, uint64_t dict, const char *name);

/* An instance has its attributes in a dictionary, in bare values, or in both. Each may be 0. */
struct attributes {
    uint64_t dict;
    uint64_t values; /* The first one. The class's cached keys have their names. */
};

struct attributes attributes_of(const struct object_reader *self, const struct python_class *class,
                                uint64_t object);

/* The address at which an object's fixed fields and its items end. */
uint64_t end_by_size(const struct object_reader *self, const struct python_class *class,
                     uint64_t object);

/* These do the work of the functions in `struct object_rules`. */
uint64_t values_length(struct object_reader *self, uint64_t object);
char *values_text(struct object_reader *self, uint64_t object);
char *values_key_of(struct object_reader *self, uint64_t object, uint64_t value);

/* Returns the value of an int, or 0 if that is negative or needs more than 60 bits. */
uint64_t int_value(const struct object_reader *self, uint64_t object);

/* The dictionary in which an lru_cache has its results. */
uint64_t lru_cache_dict(const struct object_reader *self, uint64_t object);
