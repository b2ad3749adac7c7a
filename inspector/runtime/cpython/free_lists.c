#include "runtime/cpython/free_lists.h"

#include "runtime/cpython/classes.h"
#include "runtime/cpython/describe.h"

/* The arrays move between patch releases, so they are known by their shape. Nothing else in the
 * interpreter's state has half as many lists, or dictionaries, side by side. */
enum { MIN_RUN = 10, MAX_STATE_BYTES = 1 << 20 };

struct search {
    struct object_reader *reader;
    const struct variable_visitor *visitor;
    const struct python_class *class; /* Of the objects in the run so far. */
    struct range run;
};

static void end_run(struct search *self)
{
    struct object_reader *reader = self->reader;
    for (uint64_t at = self->run.start;
         self->run.end - self->run.start >= WORD * MIN_RUN && at < self->run.end; at += WORD)
        if (describe_block(reader, block_at(reader, word_at(reader, at)), NULL,
                           &(struct object_description){0}))
            self->visitor->stale(self->visitor->context, (struct range){at, at + WORD});
    self->run = (struct range){0};
}

static bool match_entry(void *context, uint64_t address, const uint64_t *words)
{
    struct search *self = context;
    const struct python_class *class =
        block_at(self->reader, words[0]).end ? class_of(self->reader, words[0]) : NULL;
    if (!class || !class->is_exact || (class->form != FORM_LIST && class->form != FORM_DICT))
        return true;
    if (class != self->class || address != self->run.end)
        end_run(self);
    self->class = class;
    self->run = (struct range){self->run.end ? self->run.start : address, address + WORD};
    return true;
}

void free_lists_find_stale(struct object_reader *self, const struct variable_visitor *visitor)
{
    const struct heap_scope *scope = self->source.image.scope;
    const struct module *module = modules_find(scope->modules, self->runtime);
    /* In 3.10 the arrays are in the interpreter's state, which is a block from malloc. */
    struct range state =
                     block_at(self, word_at(self, self->runtime + self->at.runtime_interpreters)),
                 places[] = {module ? module_variables(scope, module) : (struct range){0},
                             {state.start, MIN(state.end, state.start + MAX_STATE_BYTES)}};
    struct search search = {.reader = self, .visitor = visitor};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        memory_scan(self->source.image.memory, places[i], match_entry, &search);
    end_run(&search);
}
