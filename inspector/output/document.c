#include "output/document_parts.h"

#include <assert.h>

#include "base/text.h"
#include "output/escape.h"
#include "view/view_options.h"

static struct document *new_within(struct inherited inherited)
{
    struct document *document = alloc_zeroed(1, sizeof *document);
    document->inherited = inherited;
    return document;
}

struct document *document_new(void)
{
    return new_within((struct inherited){.names = alloc_zeroed(1, sizeof(struct intern))});
}

static void free_child(struct document *child)
{
    document_clear(child);
    alloc_free(child);
}

static void free_table(struct document_table *table)
{
    vec_each (row, &table->rows)
        free_child(*row);
    vec_free(&table->rows);
    if (table->source.release)
        table->source.release(table->source.context);
    alloc_free(table);
}

static void free_part(struct part *part)
{
    switch (part->kind) {
    case PART_VALUE:
    case PART_PARAGRAPH:
    case PART_ITEM:
    case PART_SENTENCES:
        value_free(&part->value);
        break;
    case PART_NOTES:
        notes_free(&part->notes);
        break;
    case PART_FINDINGS:
        finding_vec_free(&part->findings.list);
        break;
    case PART_SECTION:
    case PART_LISTING:
    case PART_BAR:
        free_child(part->child);
        break;
    case PART_TABLE:
    case PART_SECTIONS:
        free_table(part->table);
        break;
    case PART_FLAME_GRAPH:
    case PART_HOLDER_TREE:
    case PART_EXCERPT:
        break;
    }
}

void document_clear(struct document *document)
{
    vec_each (part, &document->parts)
        free_part(part);
    vec_free(&document->parts);
    alloc_free(document->title);
    *document = (struct document){.inherited = document->inherited};
}

void document_free(struct document **document)
{
    struct intern *names = (*document)->inherited.names;
    free_child(*document);
    intern_free(names);
    alloc_free(names);
    *document = NULL;
}

void document_set_title(struct document *document, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    alloc_free(document->title);
    document->title = text_format_list(format, arguments);
    va_end(arguments);
}

struct view document_widen_for_page(struct document *document, const struct view *view)
{
    enum { ROWS_ON_PAGE = 500 };
    struct view wider = *view;
    document->rows_in_view = view->top;
    wider.top = view->top ? MAX(view->top, ROWS_ON_PAGE) : 0;
    return wider;
}

/* Keys and labels repeat in each row of a table, so the document keeps one copy of each. */
static const char *keep_name(struct document *document, const char *name)
{
    return name ? intern_copy(document->inherited.names, name) : NULL;
}

/* The result is valid until the next part is added. */
static struct part *add_part(struct document *document, enum part_kind kind, enum readers readers,
                             const char *key, const char *label)
{
    struct part *part = vec_extend(&document->parts, 1);
    memset(part, 0, sizeof *part);
    part->kind = kind;
    part->readers = readers;
    part->key = keep_name(document, key);
    part->label = keep_name(document, label);
    return part;
}

/* Adds a part whose readers follow from which of its two names it has. */
static struct part *add_named_part(struct document *document, enum part_kind kind, const char *key,
                                   const char *label)
{
    assert(key || label);
    enum readers readers = (key ? READERS_OF_JSON : 0) | (label ? READERS_PEOPLE : 0);
    return add_part(document, kind, readers, key, label);
}

void document_add(struct document *document, const char *key, const char *label, struct value value)
{
    add_named_part(document, PART_VALUE, key, label)->value = value;
}

static void add_prose(struct document *document, enum part_kind kind, const char *label,
                      const char *format, va_list arguments)
{
    AUTO_FREE char *text = text_format_list(format, arguments);
    add_named_part(document, kind, NULL, label)->value = value_text(text);
}

void document_add_fact(struct document *document, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_prose(document, PART_VALUE, label, format, arguments);
    va_end(arguments);
}

void document_add_paragraph(struct document *document, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_prose(document, PART_PARAGRAPH, "", format, arguments);
    va_end(arguments);
}

void document_add_item(struct document *document, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_prose(document, PART_ITEM, "", format, arguments);
    va_end(arguments);
}

void document_add_note_as_fact(struct document *document, const struct note *note)
{
    const bool *omitted = document->inherited.omitted_facts;
    if (note->level != LEVEL_FACT || note->code == NOTE_FOR_MACHINES ||
        (omitted && omitted[note->code]))
        return;
    document_add(document, NULL, note->key ? note->key : "", value_text(note->value));
}

void document_add_facts(struct document *document, const note_vec *notes)
{
    vec_each (note, notes)
        document_add_note_as_fact(document, note);
}

void document_omit_facts_like(struct document *document, const note_vec *notes)
{
    struct intern *names = document->inherited.names;
    bool omitted[NOTE_CODE_COUNT] = {0};
    vec_each (note, notes)
        omitted[note->code] = true;
    uint32_t index = intern_bytes(names, omitted, sizeof omitted);
    document->inherited.omitted_facts = intern_get(names, index);
}

void document_add_notes(struct document *document, const note_vec *notes)
{
    notes_copy(&add_part(document, PART_NOTES, READERS_ALL, NULL, NULL)->notes, notes);
}

void document_add_sentences(struct document *document, const char *key, const char *title,
                            const text_vec *sentences)
{
    struct value list = value_list();
    vec_each (sentence, sentences)
        value_append(&list, value_text(*sentence));
    add_named_part(document, PART_SENTENCES, key, title)->value = list;
}

void document_add_findings(struct document *document, const finding_vec *findings,
                           enum findings_layout layout)
{
    struct part *part = add_part(document, PART_FINDINGS, READERS_ALL, NULL, NULL);
    findings_copy(&part->findings.list, findings);
    part->findings.layout = layout;
}

static struct document *add_child(struct document *document, enum part_kind kind,
                                  enum readers readers, const char *key, const char *title)
{
    struct document *child = new_within(document->inherited);
    add_part(document, kind, readers, key, title)->child = child;
    return child;
}

struct document *document_add_section(struct document *document, const char *key, const char *title)
{
    return add_child(document, PART_SECTION, READERS_ALL, key, title);
}

struct document *document_add_record(struct document *document, const char *key)
{
    return add_child(document, PART_SECTION, READERS_OF_JSON, key, NULL);
}

struct document *document_add_listing(struct document *document)
{
    return add_child(document, PART_LISTING, READERS_PEOPLE, NULL, NULL);
}

struct document *document_only_for(struct document *document, enum readers readers)
{
    return add_child(document, PART_SECTION, readers, NULL, NULL);
}

static struct document_table *add_rows(struct document *document, enum part_kind kind,
                                       const char *key, const char *title)
{
    struct document_table *table = alloc_zeroed(1, sizeof *table);
    table->inherited = document->inherited;
    add_named_part(document, kind, key, title)->table = table;
    return table;
}

struct document_table *document_add_table(struct document *document, const char *key,
                                          const char *title)
{
    return add_rows(document, PART_TABLE, key, title);
}

struct document_table *document_add_sections(struct document *document, const char *key)
{
    return add_rows(document, PART_SECTIONS, key, "");
}

void document_add_streamed_table(struct document *document, const char *key,
                                 struct row_source source)
{
    add_rows(document, PART_TABLE, key, NULL)->source = source;
}

struct document *table_add_row(struct document_table *table)
{
    struct document *row = new_within(table->inherited);
    vec_push(&table->rows, row);
    return row;
}

size_t table_limit(struct document_table *table, size_t count, size_t top)
{
    size_t rows = top ? MIN(top, count) : count;
    table_set_left_out(table, count - rows);
    return rows;
}

void table_set_left_out(struct document_table *table, size_t count)
{
    table->left_out = count;
    table->is_ranked = true;
}

void table_limit_for_people(struct document_table *table, size_t top)
{
    table->top_for_people = top;
    table->is_ranked = true;
}

void row_link_to_frames(struct document *row, const char *name)
{
    row->frames = keep_name(row, name);
}

void row_link_to_stack(struct document *row, const char *stack)
{
    row->stack = keep_name(row, stack);
}

void document_add_bar(struct document *document, const char *title, const char *evidence,
                      const struct bar_part *parts, size_t count)
{
    struct document *bar = add_child(document, PART_BAR, READERS_OF_PAGE, evidence, title);
    for (size_t i = 0; i < count && bar->parts.len < MAX_BAR_PARTS; i++)
        if (parts[i].bytes)
            document_add(bar, NULL, parts[i].name, value_bytes(parts[i].bytes));
}

void document_add_flame_graph(struct document *document, const char *key,
                              const struct profile *profile, const struct view *view)
{
    struct part *part = add_part(document, PART_FLAME_GRAPH, READERS_OF_PAGE, key, NULL);
    part->flame.profile = profile;
    part->flame.view = view;
}

void document_add_holder_tree(struct document *document, const struct holder_tree *tree)
{
    add_part(document, PART_HOLDER_TREE, READERS_OF_PAGE, NULL, NULL)->tree = tree;
}

void document_add_excerpt(struct document *document, const struct excerpt *excerpt,
                          const char *input)
{
    add_part(document, PART_EXCERPT, READERS_OF_PAGE, NULL, input)->excerpt = excerpt;
}

bool document_has_parts_for(const struct document *document, enum readers readers)
{
    vec_each (part, &document->parts)
        if (part->readers & readers)
            return true;
    return false;
}

static enum alignment alignment_of(enum value_kind kind)
{
    switch (kind) {
    case VALUE_ADDRESS:
    case VALUE_BOOL:
    case VALUE_TEXT:
        return ALIGN_LEFT;
    case VALUE_NAME:
    case VALUE_LIST:
        return ALIGN_NAME;
    case VALUE_PATH:
        return ALIGN_PATH;
    default:
        return ALIGN_RIGHT;
    }
}

static void grid_add_headings(struct grid *grid, const struct document *row)
{
    vec_each (cell, &row->parts) {
        if (!(cell->readers & READERS_PEOPLE))
            continue;
        assert(cell->kind == PART_VALUE);
        vec_push(&grid->columns, {alignment_of(cell->value.kind), 0});
        vec_push(&grid->cells, text_printable(cell->label));
    }
    vec_push(&grid->sources, NULL);
    grid->rows++;
}

static void grid_add_row(struct grid *grid, const struct document *row)
{
    size_t index = 0;
    vec_each (cell, &row->parts) {
        if (!(cell->readers & READERS_PEOPLE))
            continue;
        struct grid_column *column = &vec_at(&grid->columns, index);
        assert(cell->kind == PART_VALUE && alignment_of(cell->value.kind) == column->alignment);
        char *text = value_for_people(&cell->value);
        if (*text) {
            size_t needed = MAX(text_columns(text), text_columns(grid_cell(grid, 0, index)));
            column->width = MAX(column->width, needed);
        }
        vec_push(&grid->cells, text);
        index++;
    }
    assert(index == grid->columns.len);
    vec_push(&grid->sources, row);
    grid->rows++;
}

void grid_init(struct grid *grid, const struct document_table *table)
{
    *grid = (struct grid){.left_out = table->left_out};
    vec_each (row, &table->rows) {
        if (!document_has_parts_for(*row, READERS_PEOPLE))
            continue;
        if (!grid->rows)
            grid_add_headings(grid, *row);
        if (table->top_for_people && grid->rows > table->top_for_people)
            grid->left_out++;
        else
            grid_add_row(grid, *row);
    }
}

void grid_free(struct grid *grid)
{
    vec_free(&grid->columns);
    texts_free(&grid->cells);
    vec_free(&grid->sources);
}

char *describe_left_out(size_t count)
{
    return text_format("(%s more; --top 0 shows all)", human_count((double)count).text);
}
