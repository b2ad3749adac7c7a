#include "report/holders.h"

#include "base/sort.h"
#include "output/profile_document.h"
#include "report/graph_parts.h"

/* People see the largest share, and scripts get them all. */
static void add_shares(struct document *row, const char *key, const char *heading,
                       const struct share shares[MAX_SHARES], bool is_shown)
{
    struct value largest = value_name(shares[0].name);
    if (shares[1].name)
        largest = value_shown_as(largest, "%s, ...", shares[0].name);
    document_add(row, NULL, heading, value_if(is_shown, largest));
    struct document_table *table = document_add_table(row, key, NULL);
    for (size_t i = 0; i < MAX_SHARES && shares[i].name; i++) {
        struct document *record = table_add_row(table);
        document_add(record, "name", NULL, value_name(shares[i].name));
        document_add(record, "bytes", NULL, value_bytes(shares[i].bytes));
    }
}

static void add_main_type(struct document *row, const struct holder *holder)
{
    AUTO_FREE char *text =
        text_format("%s x %s", human_count((double)holder->main_objects).text, holder->main_type);
    document_add(row, NULL, "mostly", value_uncut(value_long_name(text, "")));
    struct document *mostly = document_add_record(row, "mostly");
    document_add(mostly, "type", NULL, value_name(holder->main_type));
    document_add(mostly, "objects", NULL, value_count(holder->main_objects));
}

static void add_row(struct document_table *table, const struct holders *holders,
                    const struct holder *holder)
{
    struct document *row = table_add_row(table);
    struct value name = value_name(holder->name);
    if (holder->inner)
        name = value_shown_as(name, "  > %s", holder->inner);
    document_add(row, "bytes", "holds", value_bytes(holder->bytes));
    document_add(row, "share", "share",
                 value_share((double)holder->bytes / (double)MAX(holders->live_bytes, 1)));
    document_add(row, "retained", "retains", value_bytes(holder->released));
    document_add(row, "name", "holder", name);
    document_add(row, "root", NULL, value_bool(!holder->inner));
    document_add(row, "objects", NULL, value_count(holder->objects));
    add_main_type(row, holder);
    document_add(row, "example", "example", value_address(holder->example));
    /* A few stale words share a little of anything, so people are not told of under 1%. */
    bool is_shared = holder->bytes - holder->released > holder->bytes / 100;
    add_shares(row, "shared_with", "shared with", holder->sharers, is_shared);
    add_shares(row, "allocated_in", "allocated in", holder->sites, true);
    row_link_to_frames(row, holder->name);
}

static bool is_focused(const struct profile *paths)
{
    return notes_find(&paths->notes, NOTE_FOCUS) ||
           notes_find(&paths->notes, NOTE_NOTHING_IN_FOCUS);
}

/* The names of the roots that a profile's paths start from. */
static void collect_roots(const struct profile *paths, struct intern *roots)
{
    vec_each (sample, &paths->samples) {
        const struct location *root =
            &paths->locations.at[profile_stack(paths, sample)[sample->depth - 1]];
        intern_text(roots, profile_text(paths, profile_line_function(paths, root, 0)->name));
    }
}

/* --top counts roots. A root's containers follow it in the list, and stay or go with it. */
static void add_table(struct document *document, const struct holders *holders,
                      const struct profile *paths, const struct view *view)
{
    CLEANUP(intern_free) struct intern roots = {0};
    bool has_focus = is_focused(paths), is_shown = false;
    if (has_focus)
        collect_roots(paths, &roots);
    size_t roots_in_focus = roots.entries.len, count = 0;
    struct document_table *table = document_add_table(document, "holders", "");
    vec_each (holder, &holders->list) {
        if (!holder->inner) {
            bool is_in_focus = !has_focus || intern_text(&roots, holder->name) < roots_in_focus;
            count += is_in_focus;
            is_shown = is_in_focus && count <= view_rows(view, SIZE_MAX);
        }
        if (is_shown)
            add_row(table, holders, holder);
    }
    table_set_left_out(table, count - view_rows(view, count));
}

/* --top keeps the nodes that hold most. A parent holds no less than its child, and comes before it,
 * so the rows are still a tree. */
static void add_subtree(struct document *document, const struct holder_tree *tree,
                        const struct view *view)
{
    AUTO_VEC u64_vec sizes = {0};
    vec_each (node, &tree->nodes)
        vec_push(&sizes, node->bytes);
    vec_sort(&sizes, compare_descending);
    size_t rows = view_rows(view, sizes.len), ties = 0;
    uint64_t least = vec_at(&sizes, rows - 1);
    for (size_t i = 0; i < rows; i++)
        ties += sizes.at[i] == least;
    struct document_table *table = document_add_table(document, NULL, "");
    vec_each (node, &tree->nodes) {
        if (node->bytes < least || (node->bytes == least && !ties))
            continue;
        ties -= node->bytes == least;
        struct document *row = table_add_row(table);
        document_add(row, NULL, "holds", value_bytes(node->bytes));
        document_add(row, NULL, "retains", value_bytes(node->retained));
        document_add(row, NULL, "itself", value_if(node->own_bytes, value_bytes(node->own_bytes)));
        document_add(row, NULL, "objects", value_if(node->objects, value_count(node->objects)));
        document_add(row, NULL, "example", value_if(node->example, value_address(node->example)));
        document_add(
            row, NULL, "holder",
            value_shown_as(value_name(node->name), "%*s%s", 2 * (int)node->depth, "", node->name));
    }
    table_set_left_out(table, sizes.len - rows + tree->left_out);
}

void holders_document(struct document *document, const struct holders *holders,
                      const struct profile *paths, const struct view *view)
{
    static const char graph_key[] = "holders";
    graph_add_totals(document, holders->live_objects, holders->live_bytes, &holders->allocators);
    /* The table of holders has the bytes of whole holders. If the user has asked for what a
     * function allocated, for objects or for threads, people see the profile's table in its place.
     */
    bool has_subtree = is_focused(paths) && holders->tree.nodes.len;
    if ((is_focused(paths) && (!has_subtree || paths->period)) || view->sample_type ||
        view->by == BY_THREAD) {
        profile_document(document, paths, view, graph_key);
        add_table(document_only_for(document, READERS_OF_JSON), holders, paths, view);
        if (has_subtree)
            add_subtree(document_only_for(document, READERS_OF_TEXT), &holders->tree, view);
        document_add_holder_tree(document, &holders->tree);
        return;
    }
    profile_document(document_only_for(document, READERS_OF_JSON), paths, view, graph_key);
    profile_add_facts(document, paths,
                      &(struct tally){.value = profile_total(paths, paths->default_type),
                                      .objects = profile_total(paths, INUSE_OBJECTS)});
    document_add_holder_tree(document, &holders->tree);
    add_table(has_subtree ? document_only_for(document, READERS_OF_JSON) : document, holders, paths,
              view);
    if (has_subtree)
        add_subtree(document_only_for(document, READERS_OF_TEXT), &holders->tree, view);
    document_add_paragraph(document,
                           "Each byte is held by its strongest and nearest root. A holder retains "
                           "what freeing it would release; others point to the rest.");
    document_add_flame_graph(document, graph_key, paths, view);
}
