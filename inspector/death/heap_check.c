#include "death/heap_check.h"

#include "base/units.h"
#include "death/overrun.h"

/* Each report on a freed object takes a pass over the heap. */
enum { MAX_DAMAGE_REPORTED = 8, MAX_DANGLING_REPORTED = 100 };

static bool is_excused(const struct graph *graph, const struct death *death,
                       enum damage_excuse excuse)
{
    const struct target *target = graph->scope->target;
    if (excuse == EXCUSE_NONE || excuse == EXCUSE_WAS_BUSY)
        return excuse && !death->is_in_allocator;
    vec_each (index, &graph->threads_in_allocator) {
        const struct thread *thread = &vec_at(&target->threads, *index);
        if (thread->tid != death->tid &&
            (excuse == EXCUSE_IF_INSIDE || !thread_is_in_system_call(thread, target->machine)))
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
                     : run.kind ? MAX(run.start + WORD - 1, damage->block.start)
                                : 0;
    report.block = block_describe(source, located, focus, NULL);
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

static void list_dangling(struct heap_check *check, const struct paths *paths)
{
    const struct graph *graph = paths->graph;
    CLEANUP(map_free) struct map seen = {0}, row_of_holder = {0};
    vec_each (pointer, &graph->dangling) {
        /* What a lost object points to will never be followed. */
        if (!map_add(&seen, pointer->address) || stale_words_has(&graph->stale, pointer->address) ||
            (pointer->holder < graph->count &&
             paths->nodes.at[paths->of_object[pointer->holder]].class > ROOT_LOCAL))
            continue;
        const char *holder = intern_take(&check->strings, name_holder(paths, pointer));
        uint32_t *row = map_at(&row_of_holder, (uintptr_t)holder);
        if (*row == NONE) {
            *row = (uint32_t)check->dangling.len;
            vec_push(&check->dangling,
                     {holder,
                      intern_copy(&check->strings, classes_text(&graph->classes, pointer->type)),
                      pointer->address < ADDRESS_LIMIT ? pointer->address : 0, pointer->value, 0,
                      false});
        }
        vec_at(&check->dangling, *row).count++;
        check->dangling.at[*row].is_likely_in_use |= is_likely_in_use(graph, pointer);
    }
    vec_sort(&check->dangling, by_use);
    check->dangling.len = MIN(check->dangling.len, MAX_DANGLING_REPORTED);
}

void heap_check_take(struct heap_check *check, struct block_source source,
                     const struct death *death)
{
    *check = (struct heap_check){0};
    source.strings = &check->strings;
    if (source.paths->graph->scope->target->runs_on)
        return;
    list_damage(check, &source, death);
    list_dangling(check, source.paths);
}
