/* What a document consists of. Only document.c and the renderers include this file. */
#pragma once

#include "base/intern.h"
#include "output/document.h"

enum part_kind {
    PART_VALUE,
    PART_PARAGRAPH,
    PART_ITEM,
    PART_SENTENCES,
    PART_NOTES,
    PART_FINDINGS,
    PART_SECTION,
    PART_LISTING,
    PART_TABLE,
    PART_SECTIONS,
    PART_BAR,
    PART_FLAME_GRAPH,
    PART_HOLDER_TREE,
    PART_EXCERPT,
};

struct part {
    enum part_kind kind;
    enum readers readers;
    const char *key, *label; /* Either may be null. They belong to the document's `names`. */
    union {
        struct value value; /* of a value, a paragraph, an item, and sentences (a list) */
        note_vec notes;
        struct {
            finding_vec list;
            enum findings_layout layout;
        } findings;
        struct document *child;       /* of a section, a listing, and a bar (a value a part) */
        struct document_table *table; /* of a table, and of sections */
        struct {
            const struct profile *profile;
            const struct view *view;
        } flame;
        const struct holder_tree *tree;
        const struct excerpt *excerpt; /* Its `label` names the input. */
    };
};

/* What a document passes on to each document and table within it. */
struct inherited {
    struct intern *names;      /* The outermost document owns this. */
    const bool *omitted_facts; /* By note code, or null. It is kept in `names`. */
};

struct document {
    VEC(struct part) parts;
    struct inherited inherited;
    char *title;                /* of the page, or null */
    size_t rows_in_view;        /* of each ranked table, when the page opens; 0 for all */
    const char *frames, *stack; /* what a row links to, or null */
};

struct document_table {
    VEC(struct document *) rows;
    struct inherited inherited;
    size_t left_out;          /* how many rows were never added */
    bool is_ranked;           /* --top applies to it, so a page may sort it */
    size_t top_for_people;    /* 0 for all */
    struct row_source source; /* `fill` is null unless the table is streamed */
};

/* Frees the parts of a document, and leaves it empty. */
void document_clear(struct document *document);

/* Whether any part of the document is for one of these readers. */
bool document_has_parts_for(const struct document *document, enum readers readers);

enum alignment { ALIGN_RIGHT, ALIGN_LEFT, ALIGN_NAME, ALIGN_PATH };

struct grid_column {
    enum alignment alignment;
    size_t width; /* of its widest cell or its heading; 0 if all its cells are empty */
};

/* A table as people see it. Row 0 holds the headings. It has no rows if people see none. */
struct grid {
    VEC(struct grid_column) columns;
    text_vec cells;                       /* printable, row by row */
    VEC(const struct document *) sources; /* of each row; null for the headings */
    size_t rows, left_out;
};

void grid_init(struct grid *grid, const struct document_table *table);
void grid_free(struct grid *grid);

static inline const char *grid_cell(const struct grid *grid, size_t row, size_t column)
{
    return vec_at(&grid->cells, row * grid->columns.len + column);
}

/* Returns a new string that tells people of `count` rows that were left out. */
char *describe_left_out(size_t count);
