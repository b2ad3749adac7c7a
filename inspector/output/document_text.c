/* Writes a document as plain text, folded and aligned for a terminal. */
#include "base/text.h"
#include "output/document_parts.h"
#include "output/escape.h"

enum {
    LABEL_COLUMNS = 11, /* The values of facts line up here, unless a label is longer. */
    ITEM_INDENT = 2,
    COLUMN_GAP = 2,
    MIN_NAME_COLUMNS = 10, /* A name that is cut any shorter says nothing. */
};

/* A blank line separates two blocks, unless both are facts or both are prose. */
enum block { BLOCK_NONE, BLOCK_FACTS, BLOCK_PROSE, BLOCK_ALONE };

struct printer {
    FILE *out;
    size_t width;
    enum block last; /* BLOCK_NONE at the start, and after a heading */
};

static void begin_block(struct printer *printer, enum block block)
{
    if (printer->last != BLOCK_NONE && (block != printer->last || block == BLOCK_ALONE))
        fputc('\n', printer->out);
    printer->last = block;
}

/* Keeps whatever comes next from joining the last block. */
static void end_block(struct printer *printer)
{
    if (printer->last != BLOCK_NONE)
        printer->last = BLOCK_ALONE;
}

/* Prints the text from column `start` on. Later lines begin at column `indent`. */
static void print_folded(const struct printer *printer, const char *text, size_t start,
                         size_t indent)
{
    AUTO_FREE char *printable = text_printable(text);
    size_t column = start;
    /* Each word but the first begins with the space before it. */
    for (const char *word = printable; *word;) {
        size_t length = strcspn(word + 1, " ") + 1;
        if (printer->width && word != printable && column + length > printer->width) {
            fprintf(printer->out, "\n%*s", (int)indent, "");
            column = indent;
            word++;
            length--;
        }
        fwrite(word, 1, length, printer->out);
        column += length;
        word += length;
    }
    fputc('\n', printer->out);
}

static void print_prose(struct printer *printer, const char *text, size_t indent)
{
    begin_block(printer, BLOCK_PROSE);
    print_folded(printer, text, 0, indent);
}

static void print_bullet(struct printer *printer, const char *text)
{
    begin_block(printer, BLOCK_PROSE);
    fputs("- ", printer->out);
    print_folded(printer, text, ITEM_INDENT, ITEM_INDENT);
}

static void print_title(const struct printer *printer, const char *title)
{
    AUTO_FREE char *printable = text_printable(title);
    if (*printable)
        fprintf(printer->out, "%s:\n", printable);
}

static void print_fact(struct printer *printer, const struct part *fact)
{
    AUTO_FREE char *text = value_for_people(&fact->value);
    if (!*text)
        return;
    begin_block(printer, BLOCK_FACTS);
    size_t indent = 0;
    if (*fact->label) {
        AUTO_FREE char *label = text_printable(fact->label);
        size_t used = text_columns(label) + strlen(":");
        indent = MAX(used + 1, LABEL_COLUMNS);
        fprintf(printer->out, "%s:%*s", label, (int)(indent - used), "");
    }
    print_folded(printer, text, indent, indent);
}

static void print_sentences(struct printer *printer, const struct part *part)
{
    if (!part->value.items.len)
        return;
    end_block(printer);
    begin_block(printer, BLOCK_PROSE);
    print_title(printer, part->label);
    vec_each (sentence, &part->value.items)
        print_bullet(printer, sentence->text);
    end_block(printer);
}

static void print_findings(struct printer *printer, const struct part *part)
{
    vec_each (finding, &part->findings.list) {
        AUTO_FREE char *text = finding_text(finding);
        if (part->findings.layout == FINDINGS_AS_BULLETS)
            print_bullet(printer, text);
        else
            print_prose(printer, text, 0);
        if (part->findings.layout == FINDINGS_AS_BULLETS && finding->command) {
            AUTO_FREE char *command = text_printable(finding->command);
            fprintf(printer->out, "%*s$ %s\n", 2 * ITEM_INDENT, "", command);
        }
    }
}

static size_t grid_width(const struct grid *grid)
{
    size_t total = 0;
    vec_each (column, &grid->columns)
        if (column->width)
            total += column->width + (total ? COLUMN_GAP : 0);
    return total;
}

/* Returns the column that should give up a character next, or null if none can. Paths give way
 * first, until they are two thirds as wide as names. */
static struct grid_column *column_to_narrow(struct grid *grid)
{
    static const size_t weights[] = {[ALIGN_NAME] = 2, [ALIGN_PATH] = 3};
    struct grid_column *widest = NULL;
    size_t most = 0;
    vec_each (column, &grid->columns) {
        size_t weighted = column->width * weights[column->alignment];
        if (weighted > most && column->width > MIN_NAME_COLUMNS) {
            widest = column;
            most = weighted;
        }
    }
    return widest;
}

static void narrow_grid(struct grid *grid, size_t width)
{
    for (size_t total = grid_width(grid); total > width; total--) {
        struct grid_column *column = column_to_narrow(grid);
        if (!column)
            return;
        column->width--;
    }
}

/* Spaces are printed only before a cell, so that no line ends with one. */
static void print_row(const struct grid *grid, size_t row, FILE *out)
{
    size_t spaces = 0;
    for (size_t i = 0; i < grid->columns.len; i++) {
        const struct grid_column *column = &grid->columns.at[i];
        if (!column->width)
            continue;
        AUTO_FREE char *cell =
            text_shortened(grid_cell(grid, row, i), column->width, column->alignment == ALIGN_PATH);
        size_t slack = column->width - MIN(text_columns(cell), column->width);
        size_t before = column->alignment == ALIGN_RIGHT ? slack : 0;
        spaces += before;
        if (*cell) {
            fprintf(out, "%*s%s", (int)spaces, "", cell);
            spaces = 0;
        }
        spaces += slack - before + COLUMN_GAP;
    }
    fputc('\n', out);
}

static void print_left_out(const struct printer *printer, size_t count)
{
    AUTO_FREE char *text = describe_left_out(count);
    fprintf(printer->out, "%s\n", text);
}

static void print_table(struct printer *printer, const struct part *part)
{
    CLEANUP(grid_free) struct grid grid;
    grid_init(&grid, part->table);
    if (!grid.rows)
        return;
    if (printer->width)
        narrow_grid(&grid, printer->width);
    begin_block(printer, BLOCK_ALONE);
    print_title(printer, part->label);
    for (size_t row = 0; row < grid.rows; row++)
        print_row(&grid, row, printer->out);
    if (grid.left_out)
        print_left_out(printer, grid.left_out);
}

static void print_parts(struct printer *printer, const struct document *document);

static void print_section(struct printer *printer, const struct part *part)
{
    if (part->label) {
        AUTO_FREE char *title = text_printable(part->label);
        begin_block(printer, BLOCK_ALONE);
        fprintf(printer->out, "== %s ==\n", title);
        printer->last = BLOCK_NONE;
    }
    print_parts(printer, part->child);
}

static void print_sections(struct printer *printer, const struct document_table *sections)
{
    vec_each (section, &sections->rows) {
        end_block(printer);
        print_parts(printer, *section);
        end_block(printer);
    }
    if (!sections->left_out)
        return;
    begin_block(printer, BLOCK_ALONE);
    print_left_out(printer, sections->left_out);
}

static void print_part(struct printer *printer, const struct part *part)
{
    switch (part->kind) {
    case PART_VALUE:
        print_fact(printer, part);
        break;
    case PART_PARAGRAPH:
        print_prose(printer, part->value.text, 0);
        break;
    case PART_ITEM:
        print_prose(printer, part->value.text, ITEM_INDENT);
        break;
    case PART_SENTENCES:
        print_sentences(printer, part);
        break;
    case PART_FINDINGS:
        print_findings(printer, part);
        break;
    case PART_SECTION:
        print_section(printer, part);
        break;
    case PART_LISTING:
        begin_block(printer, BLOCK_ALONE);
        document_write_json(part->child, printer->out);
        break;
    case PART_TABLE:
        print_table(printer, part);
        break;
    case PART_SECTIONS:
        print_sections(printer, part->table);
        break;
    case PART_NOTES:
    case PART_BAR:
    case PART_FLAME_GRAPH:
    case PART_HOLDER_TREE:
    case PART_EXCERPT:
        break;
    }
}

static void print_parts(struct printer *printer, const struct document *document)
{
    vec_each (part, &document->parts)
        if (part->readers & READERS_OF_TEXT)
            print_part(printer, part);
}

void document_write_text(const struct document *document, size_t width, FILE *out)
{
    print_parts(&(struct printer){out, width, BLOCK_NONE}, document);
}
