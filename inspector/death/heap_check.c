#include "death/heap_check.h"

#include "base/sort.h"
#include "base/units.h"
#include "death/overrun.h"
#include "unwind/names/type_names.h"

/* Each report on a freed object takes a pass over the heap. */
enum { MAX_DAMAGE_REPORTED = 8, MAX_DANGLING_REPORTED = 100 };
/* Each global that points to freed memory takes a pass over the symbols. */
enum { MAX_GLOBALS_NAMED = 256 };

static bool is_excused(const struct graph *graph, const struct death *death,
                       enum damage_excuse excuse)
{
    const struct target *target = graph->scope->target;
    if (excuse == EXCUSE_NONE || excuse == EXCUSE_WAS_BUSY)
        return excuse && !death->is_in_allocator;
    vec_each (index, &graph->threads_in_allocator) {
        const struct thread *thread = &vec_at(&target->threads, *index);
        if (thread->tid != death->tid &&
            (excuse == EXCUSE_IF_INSIDE || !thread_is_in_system_call(thread, target->machine) ||
             thread_passes_a_lock(thread, target->machine)))
            return true;
    }
    return false;
}

static int by_likelihood(const void *left, const void *right)
{
    const struct damage *a = left, *b = right;
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->address, b->address);
}

/* An overflow breaks the links of the freed objects that it runs into. */
static bool follows_from(const struct damage_report *earlier, const struct damage *damage)
{
    return earlier->address == damage->address ||
           (earlier->kind != DAMAGE_HEADER && earlier->block.range.end &&
            earlier->block.range.start == damage->block.start) ||
           (earlier->kind == DAMAGE_HEADER && damage->address >= earlier->address &&
            damage->address < MAX(earlier->skipped.end, earlier->address + 3 * WORD));
}

static struct damage_report describe(const struct block_source *source, const struct damage *damage,
                                     struct run_of_bytes run)
{
    struct damage_report report = {damage->kind, damage->address, damage->skipped,
                                   .overrun = run.kind};
    if (!damage->block.end)
        return report;
    struct located_block located = block_locate(source, damage->block.start, 0);
    report.is_block_live = located.state == BLOCK_LIVE && damage->kind == DAMAGE_HEADER;
    if (!report.is_block_live)
        located = (struct located_block){BLOCK_FREED, damage->block, true, NONE};
    /* The last of a run's bytes in the object may lie in its padding, so the first tell the field.
     */
    uint64_t focus = damage->kind == DAMAGE_FREED_WRITTEN ? damage->address
                     : run.kind ? MAX(run_first_sure(run), damage->block.start)
                                : 0;
    report.block = block_describe(source, located, focus).block;
    return report;
}

static void list_damage(struct heap_check *check, const struct block_source *source,
                        const struct death *death)
{
    const struct graph *graph = source->paths->graph;
    AUTO_VEC damage_vec sorted = {0};
    vec_append(&sorted, graph->damage.at, graph->damage.len);
    vec_sort(&sorted, by_likelihood);
    vec_each (damage, &sorted) {
        bool is_told = check->damage.len == MAX_DAMAGE_REPORTED;
        vec_each (earlier, &check->damage)
            is_told |= follows_from(earlier, damage);
        if (is_told)
            continue;
        struct run_of_bytes run = {0};
        if (damage->kind == DAMAGE_HEADER)
            run = overrun_before(graph->memory, damage->address);
        if (run.start + MIN_RUN_BEFORE_END > damage->address)
            run.kind = OVERRUN_NONE;
        if (run.kind == OVERRUN_TEXT || !is_excused(graph, death, damage->excuse))
            vec_push(&check->damage, describe(source, damage, run));
    }
}

static char *name_holder(const struct paths *paths, const struct dangling_pointer *pointer)
{
    const struct graph *graph = paths->graph;
    const char *field = classes_text(&graph->classes, pointer->label);
    return pointer->holder < graph->count
               ? paths_join_fields(paths, paths->of_object[pointer->holder], field)
               : root_name_with_fields(
                     &vec_at(&graph->root_names.list, pointer->holder - graph->count), field);
}

/* Sound programs keep many pointers that they will never follow again. One that is an element of a
 * container, or that owns its target, will be followed as a rule. */
static bool is_likely_in_use(const struct graph *graph, const struct dangling_pointer *pointer)
{
    bool is_element = pointer->holder < graph->count && !pointer->label &&
                      graph_type_info(graph, pointer->holder)->evidence == EVIDENCE_CONTAINER;
    return pointer->is_exact && (is_element || pointer->is_owning);
}

static int by_use(const void *left, const void *right)
{
    const struct dangling_report *a = left, *b = right;
    return a->is_likely_in_use != b->is_likely_in_use ? b->is_likely_in_use - a->is_likely_in_use
                                                      : COMPARE(a->address, b->address);
}

struct dangling_list {
    struct heap_check *check;
    const struct paths *paths;
    struct map seen, row_of_holder;
    size_t globals_left;
};

/* Takes over `holder` and `type`. */
static void add_dangling(struct dangling_list *list, char *holder, char *type, uint64_t address,
                         uint64_t target, bool is_in_use)
{
    struct heap_check *check = list->check;
    struct dangling_report first = {intern_take(&check->strings, holder),
                                    intern_take(&check->strings, type),
                                    address < ADDRESS_LIMIT ? address : 0,
                                    target,
                                    0,
                                    false};
    uint32_t *row = map_at(&list->row_of_holder, (uintptr_t)first.holder);
    if (*row == NONE) {
        *row = (uint32_t)check->dangling.len;
        vec_push(&check->dangling, first);
    }
    vec_at(&check->dangling, *row).count++;
    check->dangling.at[*row].is_likely_in_use |= is_in_use;
}

/* The typing walks only the globals that point to something live. */
static bool check_global(void *context, uint64_t address, const uint64_t *words)
{
    struct dangling_list *list = context;
    const struct graph *graph = list->paths->graph;
    struct slot slot = index_find(&graph->index, words[0]);
    if (slot.object != NONE || !slot.size || slot.start != words[0] ||
        sorted_has(&graph->index.own, slot.start) || stale_words_has(&graph->stale, address) ||
        !map_add(&list->seen, address))
        return true;
    struct word_name name =
        word_name(list->paths, (struct found_word){address, words[0], WORD_IN_GLOBAL, NONE});
    if (name.pointee && name.pointee->form == TYPE_STRUCT && name.pointee->size <= slot.size &&
        !name.is_in_library_type)
        add_dangling(list, name.holder, type_name_tidy(type_name(name.pointee)), address, words[0],
                     false);
    else
        alloc_free(name.holder);
    return --list->globals_left;
}

static void list_dangling(struct heap_check *check, const struct paths *paths)
{
    const struct graph *graph = paths->graph;
    struct dangling_list list = {.check = check, .paths = paths, .globals_left = MAX_GLOBALS_NAMED};
    vec_each (pointer, &graph->dangling) {
        /* What a lost object points to will never be followed. */
        if (map_add(&list.seen, pointer->address) &&
            !stale_words_has(&graph->stale, pointer->address) &&
            (pointer->holder >= graph->count ||
             paths->nodes.at[paths->of_object[pointer->holder]].class <= ROOT_LOCAL))
            add_dangling(&list, name_holder(paths, pointer),
                         text_copy(classes_text(&graph->classes, pointer->type)), pointer->address,
                         pointer->value, is_likely_in_use(graph, pointer));
    }
    vec_each (module, &graph->scope->modules->list)
        if (list.globals_left && module->binary && module->binary->dwarf &&
            image_dwarf(graph->scope, module))
            memory_scan(graph->memory, module_data(module, &graph->scope->target->mappings),
                        check_global, &list);
    map_free(&list.seen);
    map_free(&list.row_of_holder);
    vec_sort(&check->dangling, by_use);
    check->dangling.len = MIN(check->dangling.len, MAX_DANGLING_REPORTED);
}

void heap_check_take(struct heap_check *check, struct block_source source,
                     const struct death *death)
{
    *check = (struct heap_check){0};
    source.strings = &check->strings;
    if (target_is_approximate(source.paths->graph->scope->target))
        return;
    list_damage(check, &source, death);
    list_dangling(check, source.paths);
}
