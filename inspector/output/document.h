/* A document is a report before it has a format. A report is built once, as a document, and the
 * three renderers at the end of this file write it as text, as JSON or as an HTML page. The
 * renderers know no report, and they escape all text, so a builder may pass them any bytes.
 *
 * A document has two kinds of reader. Scripts read the JSON, and people read the text or the page.
 * Most parts of a document therefore have two names, and either name may be null:
 *
 *   - The `key` names the part in JSON. Scripts do not get a part that has no key.
 *   - The `label` or `title` names it for people. People do not see a value that has no label, or a
 *     table that has no title. An empty string shows the part without a name.
 *
 * Parts appear in the order in which they were added. The text renderer puts in the blank lines.
 * This is a whole report:
 *
 *     void pools_document(struct document *document, const struct pools *pools, size_t top)
 *     {
 *         document_add_notes(document, &pools->notes);
 *         document_add_facts(document, &pools->notes);
 *         document_add(document, "live_bytes", "in use", value_bytes(pools->bytes));
 *         struct document_table *table = document_add_table(document, "pools", "By pool");
 *         size_t rows = table_limit(table, pools->len, top);
 *         for (size_t i = 0; i < rows; i++) {
 *             struct document *row = table_add_row(table);
 *             document_add(row, "bytes", "holds", value_bytes(pools->at[i].bytes));
 *             document_add(row, "blocks", NULL, value_count(pools->at[i].blocks));
 *             document_add(row, "name", "pool", value_name(pools->at[i].name));
 *         }
 *     }
 *
 *     in use:    3.0 MiB          {"partial": false, "facts": [], "warnings": [],
 *                                  "warning_codes": [], "live_bytes": 3145728,
 *     By pool:                     "pools": [
 *       holds  pool                  {"bytes": 2097152, "blocks": 4, "name": "requests"}]}
 *     2.0 MiB  requests
 *     (1 more; --top 0 shows all)
 *
 * A command passes a new document to the builder, and then to output_document in cli/output.h.
 * `report` passes the same builder one of its sections.
 *
 * Ownership: a document copies every string, note and finding, and takes over every value. Each
 * section, table and row belongs to the outermost document, and stays at its address until that
 * document is freed. Only a row source and the pictures borrow anything. No call can fail. */
#pragma once

#include <stdio.h>

#include "base/finding.h"
#include "base/notes.h"
#include "output/value.h"

struct document;
struct document_table;
struct excerpt;
struct holder_tree;
struct profile;
struct view;

/* Returns an empty document. Declare it as `AUTO_DOCUMENT struct document *document`. */
struct document *document_new(void);
/* Frees a document that document_new returned, with all its parts. */
void document_free(struct document **document);
#define AUTO_DOCUMENT CLEANUP(document_free)

/* Sets the title of the page. Text and JSON have none, and a section ignores this call. */
void document_set_title(struct document *document, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns the view with which to build a page. A page carries more rows than --top asks for, and
 * shows them on request. */
struct view document_widen_for_page(struct document *document, const struct view *view);

/* Values and prose. */

/* Adds a value. Scripts get it under `key`. People see it as the fact "label: value", which is left
 * out if the value shows as nothing. In a row of a table, `label` is the heading of its column. */
void document_add(struct document *document, const char *key, const char *label,
                  struct value value);

/* Adds a fact that only people see, as "label: text". */
void document_add_fact(struct document *document, const char *label, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Shows people those of the notes that are facts. */
void document_add_facts(struct document *document, const note_vec *notes);
/* Shows people one note, if it is a fact. */
void document_add_note_as_fact(struct document *document, const struct note *note);
/* From now on, the two functions above pass over each fact whose code is among these notes, in this
 * document and in those that are added to it. `report` uses this to name the process only once. */
void document_omit_facts_like(struct document *document, const note_vec *notes);

/* Gives scripts the keys that every report has: "partial", "facts", "warnings", "warning_codes" and
 * sometimes "comments". The warnings of the outermost document also go at the top of the page. The
 * text has no warnings, because a command prints them to standard error. */
void document_add_notes(struct document *document, const note_vec *notes);

/* Adds a paragraph that only people see. It starts a new line, and is folded to the terminal. */
void document_add_paragraph(struct document *document, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds a paragraph whose later lines are indented, as suits one item among several. */
void document_add_item(struct document *document, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds sentences, which scripts get as a list of strings, and people as a list with bullets. People
 * see nothing of an empty list, not even its title. */
void document_add_sentences(struct document *document, const char *key, const char *title,
                            const text_vec *sentences);

enum findings_layout { FINDINGS_AS_BULLETS, FINDINGS_AS_PARAGRAPHS };

/* Adds findings in the order given, so call findings_rank first. Scripts get "conclusions", a list
 * of each finding's sentence and advice, and "findings", a list of records. People see each
 * sentence with its advice. The findings of the outermost document open the page. */
void document_add_findings(struct document *document, const finding_vec *findings,
                           enum findings_layout layout);

/* Documents within a document. Each of these returns one, for the caller to fill. */

/* Scripts get a section as an object under `key`. If `key` is null, they get the section's keys
 * among those of `document`. People see the section's parts, under a heading unless `title` is
 * null. A page links to each section that has both a key and a title. */
struct document *document_add_section(struct document *document, const char *key,
                                      const char *title);

/* Adds an object that only scripts get. It may be added to a row. */
struct document *document_add_record(struct document *document, const char *key);

/* Adds an object that only people see, written as JSON, for them to paste into a bug report. */
struct document *document_add_listing(struct document *document);

enum readers {
    READERS_OF_TEXT = 1,
    READERS_OF_PAGE = 2,
    READERS_OF_JSON = 4,
    READERS_PEOPLE = READERS_OF_TEXT | READERS_OF_PAGE,
    READERS_ALL = READERS_PEOPLE | READERS_OF_JSON,
};

/* What is added to the result appears at this place in `document`, but only for `readers`. */
struct document *document_only_for(struct document *document, enum readers readers);

/* Tables. */

/* Adds a table, which scripts get as a list with an object for each row. People do not see a table
 * without rows, or a column whose cells are all empty. Give `title` no colon. A table without a
 * title may be added to a row, as a nested list of records. */
struct document_table *document_add_table(struct document *document, const char *key,
                                          const char *title);

/* Adds a list of documents that are alike, such as one for each heap. Scripts get it like a table.
 * People see each "row" as a document of its own, with its facts, paragraphs and tables. */
struct document_table *document_add_sections(struct document *document, const char *key);

/* Adds a row, for document_add to fill with cells. The cells that have a label are the columns, so
 * each row must have the same labels and types, in the same order; pass an unknown value for an
 * empty cell. Keys may differ between rows. People do not see a row that has no labels, and scripts
 * do not get a row that has no keys. */
struct document *table_add_row(struct document_table *table);

/* Applies --top, of which 0 means all, to a table that could have `count` rows. Returns how many
 * rows the caller is to add. People are told how many were left out. */
size_t table_limit(struct document_table *table, size_t count, size_t top);
/* Tells people that --top left out `count` rows, where the caller has applied it in its own way. */
void table_set_left_out(struct document_table *table, size_t count);
/* Applies --top for people alone. The caller adds every row, and scripts get them all. */
void table_limit_for_people(struct document_table *table, size_t top);

/* On a page, choosing this row shows the frames called `name` in the nearest flame graph. */
void row_link_to_frames(struct document *row, const char *name);
/* Choosing this row shows that very stack. `stack` is as in struct finding_link. */
void row_link_to_stack(struct document *row, const char *stack);

/* Makes the rows of a table that is too large to keep, one at a time, while the JSON is written. */
struct row_source {
    /* Fills the row of this index and returns true, or returns false if there is no such row. The
     * indexes count up from 0 each time that the document is written. */
    bool (*fill)(void *context, size_t index, struct document *row);
    /* Frees the context when the document is freed. It may be null. */
    void (*release)(void *context);
    void *context;
};

/* Adds a table that only scripts get, and that costs nothing in another format. */
void document_add_streamed_table(struct document *document, const char *key,
                                 struct row_source source);

/* Pictures, which only the page has. */

struct bar_part {
    const char *name;
    uint64_t bytes;
};
enum { MAX_BAR_PARTS = 8 }; /* The style sheet has this many colours. */

/* Adds a bar that is divided among the parts. Parts of no bytes are left out, and so are the parts
 * beyond MAX_BAR_PARTS, and a bar that has none. Each part links to the section with the key
 * `evidence`. */
void document_add_bar(struct document *document, const char *title, const char *evidence,
                      const struct bar_part *parts, size_t count);

/* Adds a flame graph. `key` names it in the page's URL. The profile and the view are borrowed, and
 * must last until the document has been written. */
void document_add_flame_graph(struct document *document, const char *key,
                              const struct profile *profile, const struct view *view);

/* Adds a tree that opens level by level. The tree is borrowed. */
void document_add_holder_tree(struct document *document, const struct holder_tree *tree);
/* Makes each address on the page a link to that object. The excerpt is borrowed. `input` is the
 * words that name the target in a command. */
void document_add_excerpt(struct document *document, const struct excerpt *excerpt,
                          const char *input);

/* The renderers. A failure to write shows in ferror(out). */

/* `width` is that of the terminal, or 0 for no limit. */
void document_write_text(const struct document *document, size_t width, FILE *out);
void document_write_json(const struct document *document, FILE *out);
/* The page is one file, and asks the network for nothing. */
void document_write_html(const struct document *document, FILE *out);
