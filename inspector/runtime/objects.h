/* Objects that say what they are, as those of an interpreter do. Their runtime knows their types,
 * which of their words are references, and what a programmer calls each reference.
 *
 * Such an object is called *described*. A buffer that belongs to one alone, such as the items of a
 * list, is a *part* of it. */
#pragma once

#include "profile/evidence.h"
#include "runtime/image.h"
#include "unwind/frames/frame.h"

/* An object may have references in up to this many bytes before its start. */
enum { HEADER_REACH = 32 };

/* What the objects of one kind have in common. It lasts as long as the reader. */
struct object_kind {
    const char *type;  /* In a list of all types: "Python function". */
    const char *brief; /* The same, where the language is clear: "function". */
    const char *shown; /* That, with what tells the object from its like: "function main". */
    /* Bit i says that the word at `start - HEADER_REACH + 8 * i` keeps nothing alive. */
    uint64_t unused_words;
    bool is_container; /* What it refers to without a label are its elements. */
    bool is_telling;   /* Its name says more than that of a basic type does. */
    bool has_labels;
};

/* The count of an object that is never freed. */
#define COUNT_IMMORTAL UINT64_MAX

struct object_description {
    const struct object_kind *kind;
    uint64_t start;    /* Where references to it point. A pointer before that is no reference. */
    uint64_t end;      /* Words from here on are guessed to be no references. */
    bool rest_is_data; /* They are known to be none. */
    uint64_t count;    /* Of the references to it. */
    uint64_t number;   /* Its value, if it is a number that could be an address; or 0. */
};

struct object_part {
    uint64_t holder;  /* An address in the object, or in its earlier part that points to this. */
    uint64_t address; /* Any address in the part. */
    uint64_t end;     /* As in the description. */
    /* If this is not 0, every word that lies a multiple of so many words before `end` is a hash. */
    uint8_t stride;
};

struct part_visitor {
    void (*part)(void *context, struct object_part part);
    void (*stale)(void *context, struct range words);
    void *context;
};

/* A label lasts as long as the reader, and reads like ".name" or "[key]". */
#define LABEL_OF_KEY "[key]"
#define LABEL_OF_ELEMENT "[...]"

struct label_visitor {
    void (*label)(void *context, uint64_t target, const char *label);
    /* Makes another object count as the inside of this one, as a table of attributes does. Returns
     * false if something else owns it. What the other object refers to may then be labelled too. */
    bool (*fold)(void *context, uint64_t target);
    void *context;
};

struct runtime_variable {
    const char *name;     /* Null for a value that a function is working on, which may be stale. */
    const char *function; /* Null for a global. */
    uint64_t address, value;
    uint32_t thread; /* An index into the target's threads, or NONE. */
    uint32_t rank;   /* Of several globals with one value, the highest is its owner. */
};

/* The strings that it gets last only for the call. */
struct variable_visitor {
    void (*variable)(void *context, struct runtime_variable variable);
    /* The part at this address is a table of variables, so its words say nothing new. */
    void (*scope)(void *context, uint64_t address);
    /* The part at this address keeps nothing alive. */
    void (*weak_table)(void *context, uint64_t address);
    /* These words of the runtime's own are known to be out of use. */
    void (*stale)(void *context, struct range words);
    void *context;
};

/* What a reader reads. All that this points to must outlast the reader. */
struct object_source {
    struct image image;
    const struct memory *cached; /* The image's memory, for many small reads. */
    /* Returns the live object around an address, or an empty range. It is null if the reader is
     * only to list frames. */
    struct range (*object_at)(const void *context, uint64_t address);
    const void *context;
};

struct object_reader;

struct object_rules {
    const char *language;
    enum evidence evidence;      /* For the types that it names. */
    const char *advice_on_leaks; /* A sentence, for objects that have a count but no referrer. */
    const char *advice_on_garbage;

    /* Returns null if the process does not have the runtime. If it has one that cannot be read,
     * that is also added to `notes`. */
    struct object_reader *(*open)(const struct object_source *source, note_vec *notes);
    void (*close)(struct object_reader *reader);

    /* Returns false if the block is no object of this runtime's. It visits the object's parts
     * unless `parts` is null. */
    bool (*describe)(struct object_reader *reader, struct range block,
                     const struct part_visitor *parts, struct object_description *description);
    /* This is called once, when all objects have been described. */
    void (*list_variables)(struct object_reader *reader, const struct variable_visitor *visitor,
                           note_vec *notes);

    /* In the next four, `object` is the `start` of a description. */
    void (*list_labels)(struct object_reader *reader, uint64_t object,
                        const struct label_visitor *visitor);
    /* Returns the number of a container's elements, or 0. */
    uint64_t (*length)(struct object_reader *reader, uint64_t object);
    /* These two give contents, as a new string or null. The first gives the start of a string's
     * text. The second writes as a literal the key under which a container has the value. */
    char *(*text)(struct object_reader *reader, uint64_t object);
    char *(*key_of)(struct object_reader *reader, uint64_t object, uint64_t value);

    /* Appends the frames of the threads. Their strings last as long as the reader. */
    void (*list_frames)(struct object_reader *reader, struct interpreted_frames *frames);
};
