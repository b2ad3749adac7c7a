/* CPython's row of functions. */
#include "runtime/cpython/runtime.h"

#include "runtime/cpython/describe.h"
#include "runtime/cpython/details.h"
#include "runtime/cpython/frames.h"
#include "runtime/cpython/names.h"

static void close_reader(struct object_reader *reader)
{
    classes_free(reader);
    details_free(reader);
    map_free(&reader->label_of_name);
    intern_free(&reader->texts);
    vec_free(&reader->modules);
    alloc_free(reader);
}

static struct object_reader *open_reader(const struct object_source *source, note_vec *notes)
{
    struct object_reader *reader = alloc_zeroed(1, sizeof *reader);
    reader->source = *source;
    if (reader_find_interpreter(reader, notes))
        return reader;
    close_reader(reader);
    return NULL;
}

static const struct object_rules objects = {
    .language = "Python",
    .evidence = EVIDENCE_PYTHON,
    .advice_on_leaks = "Python code cannot lose objects like this. Look for an extension in C that "
                       "handles objects of this class, and lacks a Py_DECREF.",
    .advice_on_garbage =
        "These objects refer to each other in cycles, and gc.collect() frees them. Check whether "
        "the program calls gc.disable() or gc.freeze().",
    .open = open_reader,
    .close = close_reader,
    .describe = describe_block,
    .list_variables = names_list_variables,
    .list_labels = names_list_labels,
    .length = values_length,
    .text = values_text,
    .key_of = values_key_of,
    .list_frames = frames_list,
};

const struct runtime cpython_runtime = {.name = "CPython", .objects = &objects};
