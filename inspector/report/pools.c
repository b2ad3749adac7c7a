#include "report/pools.h"

#include "base/text.h"
#include "report/phrases.h"

enum { MAX_POOL_FINDINGS = 2, MAX_ANCESTORS_NAMED = 4 };
/* Like pools are the cause themselves, whatever is in them, if there are at least MANY, and
 * MANY_FOR_A_PARENT for each of their parents. */
enum { MANY = 50, MANY_FOR_A_PARENT = 4 };

static int by_held(const void *left, const void *right, void *pools)
{
    const struct census_pool *all = ((const pool_vec *)pools)->at;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return all[a].held != all[b].held ? COMPARE(all[b].held, all[a].held) : COMPARE(a, b);
}

struct tree_rows {
    const pool_vec *pools;
    const u32_vec *order; /* Of all pools, with those that hold the most first. */
    size_t shown;         /* How many of those get a row. */
    struct document_table *table;
};

static void add_rows(const struct tree_rows *rows, uint32_t parent, const char *path, int depth)
{
    for (size_t i = 0; i < rows->shown; i++) {
        const struct census_pool *pool = &vec_at(rows->pools, vec_at(rows->order, i));
        if (pool->parent != parent)
            continue;
        AUTO_FREE char *own = text_format("%s%s%s", path, depth ? " > " : "", pool->name);
        struct document *row = table_add_row(rows->table);
        document_add(row, "held", "holds", value_bytes(pool->held));
        document_add(row, "bytes", "itself", value_bytes(pool->bytes));
        document_add(row, "free_bytes", "free", value_bytes(pool->free_bytes));
        document_add(row, "free_chunks", NULL, value_count(pool->free_objects));
        document_add(row, "blocks", "blocks", value_count(pool->blocks));
        document_add(row, "count", "count", value_count(pool->count));
        document_add(row, "path", NULL, value_text(own));
        document_add(row, "name", "name",
                     value_shown_as(value_name(pool->name), "%*s%s", 2 * depth, "", pool->name));
        add_rows(rows, rows->order->at[i], own, depth + 1);
    }
}

/* A parent holds at least as much as its child, and wins a tie. So the first of the order are a
 * tree by themselves. */
void pools_add_table(struct document *document, const struct census *heap, size_t top)
{
    const pool_vec *pools = &heap->pools;
    AUTO_VEC u32_vec order = {0};
    for (uint32_t i = 0; i < pools->len; i++)
        vec_push(&order, i);
    if (!order.len)
        return;
    qsort_r(order.at, order.len, sizeof *order.at, by_held, (void *)pools);
    AUTO_FREE char *title = text_format("By %s, with like ones added up", heap->terms->pool);
    struct document_table *table =
        document_add_table(document_only_for(document, READERS_OF_JSON), "pools", NULL);
    add_rows(&(struct tree_rows){pools, &order, order.len, table}, NONE, "", 0);
    table = document_add_table(document, NULL, title);
    add_rows(&(struct tree_rows){pools, &order, table_limit(table, order.len, top), table}, NONE,
             "", 0);
}

/* `left` has what each pool holds that no finding has told yet. */
static uint32_t heaviest_child(const pool_vec *pools, const uint64_t *left, uint32_t parent)
{
    uint32_t found = NONE;
    for (uint32_t i = parent + 1; i < pools->len; i++)
        if (pools->at[i].parent == parent && left[i] && (found == NONE || left[i] > left[found]))
            found = i;
    return found;
}

static bool are_many(const pool_vec *pools, uint32_t index)
{
    const struct census_pool *pool = &vec_at(pools, index);
    return pool->count >= MANY && pool->parent != NONE &&
           pool->count >= MANY_FOR_A_PARENT * pools->at[pool->parent].count;
}

/* Goes down for as long as a child has more than its parent has itself. */
static uint32_t find_subject(const pool_vec *pools, const uint64_t *left)
{
    uint32_t at = 0;
    for (uint32_t child; !are_many(pools, at) &&
                         (child = heaviest_child(pools, left, at)) != NONE &&
                         left[child] >= pools->at[at].bytes;)
        at = child;
    return at;
}

static void append_ancestors(char **text, const pool_vec *pools, const struct census_pool *pool)
{
    AUTO_FREE char *path = text_copy("");
    for (size_t named = 0;
         pool->parent != NONE && (pool->parent || !named) && named < MAX_ANCESTORS_NAMED; named++) {
        AUTO_FREE char *rest = path;
        pool = &pools->at[pool->parent];
        path = text_format("%s%s%s", pool->name, *rest ? " > " : "", rest);
    }
    if (*path)
        text_append(text, ", ", "under `%s`", path);
}

static char *describe(const struct census *heap, const struct census_pool *pool, const char *amount,
                      const struct census_pool *child, bool shows_contents)
{
    char *text = pool->count == 1
                     ? text_format("%s's %s `%s` holds %s", heap->allocator, heap->terms->pool,
                                   pool->name, amount)
                     : text_format("%s of %s's %ss are named `%s`, and hold %s",
                                   human_count((double)pool->count).text, heap->allocator,
                                   heap->terms->pool, pool->name, amount);
    append_ancestors(&text, &heap->pools, pool);
    if (child)
        text_append(&text, "; ", "%s of that is in %s children named `%s`",
                    human_bytes((double)child->held).text, pool->count == 1 ? "its" : "their",
                    child->name);
    else if (2 * pool->free_bytes > pool->bytes)
        text_append(&text, "; ", "%s of that is free, but stays until the %s is reset",
                    human_bytes((double)pool->free_bytes).text, heap->terms->pool);
    text_append(&text, "", ".");
    if (pool->identifier && shows_contents)
        text_append(&text, " ", "%s belongs to \"%s\".", pool->count == 1 ? "It" : "The largest",
                    pool->identifier);
    return text;
}

void pools_add_findings(finding_vec *findings, const struct census *heap,
                        const struct suspects *suspects, bool shows_contents)
{
    const pool_vec *pools = &heap->pools;
    AUTO_FREE uint64_t *left = alloc_zeroed(pools->len, sizeof *left);
    for (size_t i = 0; i < pools->len; i++)
        left[i] = pools->at[i].held;
    for (size_t told = 0; told < MAX_POOL_FINDINGS && pools->len; told++) {
        uint32_t subject = find_subject(pools, left);
        const struct census_pool *pool = &pools->at[subject];
        if (left[subject] != pool->held)
            return;
        uint32_t child = are_many(pools, subject) ? heaviest_child(pools, left, subject) : NONE;
        uint64_t bytes = are_many(pools, subject) ? pool->held : pool->bytes;
        AUTO_FREE char *amount =
            suspects ? phrase_amount(suspects, bytes) : text_copy(human_bytes((double)bytes).text);
        bool advises = suspects && pool->identifier && !shows_contents && !told;
        findings_add(
            findings,
            (struct finding){
                .code = FINDING_POOL,
                .bytes = (double)bytes,
                .sentence = describe(heap, pool, amount, child == NONE ? NULL : &pools->at[child],
                                     shows_contents),
                .advice = advises ? text_copy("Add --show-contents to see the statement or the "
                                              "cursor that it belongs to.")
                                  : NULL,
                .command = suspects ? text_copy("heapinspect arenas") : NULL,
                .link.part = "arenas"});
        for (uint32_t at = subject; at != NONE; at = pools->at[at].parent)
            left[at] -= pool->held;
    }
}
