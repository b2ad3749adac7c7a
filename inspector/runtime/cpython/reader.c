#include "runtime/cpython/reader.h"

#include "heap/python_module.h"

static const struct python_layout layouts[] = {
// clang-format off
#include "runtime/cpython/layouts.inc"
    // clang-format on
};

/* Py_Version dates from 3.11. An earlier release is known by the newest function that it has. */
static unsigned find_minor(struct image image)
{
    static const char *const newest[] = {
        [8] = "PyCode_NewWithPosOnlyArgs", [9] = "PyCMethod_New", [10] = "Py_NewRef"};
    uint64_t version;
    if (image_word(image, python_export(image.scope, "Py_Version").start, &version))
        return version >> 16 & 0xff;
    unsigned minor = COUNT_OF(newest) - 1;
    while (newest[minor] && !python_export(image.scope, newest[minor]).start)
        minor--;
    return minor;
}

/* Each built-in class states the size of its instances. */
static bool is_proved(const struct object_reader *self, uint64_t type)
{
    const struct heap_scope *scope = self->source.image.scope;
    const struct python_layout *at = &self->at;
    uint64_t dict = python_export(scope, "PyDict_Type").start,
             function = python_export(scope, "PyFunction_Type").start;
    return word_at(self, type + at->object_type) == type &&
           word_at(self, type + at->type_basic_size) == at->type_bytes &&
           word_at(self, dict + at->type_basic_size) == at->dict_bytes &&
           word_at(self, function + at->type_basic_size) == at->function_bytes;
}

static void take_debug_offsets(struct object_reader *self)
{
    struct python_layout *at = &self->at;
    const struct {
        uint16_t *field, place;
    } offsets[] = {{&at->runtime_interpreters, at->debug_interpreters},
                   {&at->interpreter_next, at->debug_interpreter_next},
                   {&at->interpreter_threads, at->debug_threads},
                   {&at->thread_next, at->debug_thread_next},
                   {&at->thread_interpreter, at->debug_thread_interpreter},
                   {&at->thread_id, at->debug_thread_id},
                   {&at->thread_native_id, at->debug_thread_native_id},
                   {&at->thread_frame, at->debug_thread_frame}};
    uint64_t cookie = word_at(self, self->runtime);
    for (size_t i = 0; !memcmp(&cookie, "xdebugpy", WORD) && i < COUNT_OF(offsets); i++)
        *offsets[i].field = (uint16_t)word_at(self, self->runtime + offsets[i].place);
}

static void note_missing_file(const struct heap_scope *scope, note_vec *notes)
{
    vec_each (module, &scope->modules->list)
        if (path_is_python(module->path) && !image_binary(scope, module))
            notes_add(notes, NOTE_RUNTIME_UNREAD,
                      "Python's objects and frames have no names here, because %s was not found; "
                      "give its folder with --sysroot or --debug-dir",
                      module->path);
}

bool reader_find_interpreter(struct object_reader *self, note_vec *notes)
{
    const struct heap_scope *scope = self->source.image.scope;
    uint64_t type = python_export(scope, "PyType_Type").start;
    if (!type) {
        note_missing_file(scope, notes);
        return false;
    }
    unsigned minor = find_minor(self->source.image);
    self->runtime = python_export(scope, "_PyRuntime").start;
    self->evaluator = python_export(scope, "_PyEval_EvalFrameDefault");
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        self->at = layouts[i];
        if (self->at.minor == minor && is_proved(self, type)) {
            take_debug_offsets(self);
            return true;
        }
    }
    notes_add(notes, NOTE_RUNTIME_UNREAD,
              "this Python 3.%u%s is not laid out like CPython 3.8 to 3.14, so its objects and "
              "frames have no names here; use Python's tracemalloc on the running program",
              minor, minor < layouts[0].minor ? " or older" : "");
    return false;
}
