/* Finds the cores and profiles in a file, beneath whatever they were passed on in: compression,
 * archives, banners, base64 and JSON. The kind of each comes from its bytes, never from a name. */
#pragma once

#include "base/progress.h"
#include "input/heap_read.h"
#include "target/core_file.h"

enum input_kind { INPUT_CORE, INPUT_HEAP_DUMP, INPUT_PPROF, INPUT_FOLDED };

/* One core or profile that was found. It is recognized, but not parsed yet. */
struct input_item {
    enum input_kind kind;
    /* Appended to the file's path, this names the item: "/dumps/a.heap" in an archive, "#2" for the
     * second dump in a text, or "" if the item is the whole file. */
    char *name;
    int64_t modified;         /* in nanoseconds since the epoch; 0 if it is not known */
    struct core_file core;    /* of a core; its descriptor is -1 for the other kinds */
    struct dump_text content; /* of the other kinds; text is in UTF-8 */
    note_vec notes;           /* what was passed over or cut on the way to this item */
};

/* All that one file holds. It owns the items, and the memory that their contents point into. */
struct input_items {
    VEC(struct input_item) list;
    bool is_wrapped; /* something other than compression had to be taken off */
    bool is_archive; /* a tar or zip archive was among the wrappings */
    note_vec notes;  /* about the file as a whole */
    struct bytes mapped;
    VEC(uint8_t *) buffers;
};

struct unwrap_options {
    progress_function *progress; /* is told how much of a core is unpacked; may be null */
    /* The command reads only a small part of a core, so its temporary copy may stay compressed. */
    bool reads_little;
};

/* Reads `fd`, which may be a pipe, from its current position. `fd` stays the caller's. On success
 * there is at least one item. `items` needs freeing even on failure. */
bool unwrap_file(struct input_items *items, int fd, struct unwrap_options options,
                 struct error *error);
/* Does what unwrap_file does, for a file that is in memory. The items do not point into `bytes`. */
bool unwrap_bytes(struct input_items *items, struct bytes bytes, struct error *error);
void input_items_free(struct input_items *items);
