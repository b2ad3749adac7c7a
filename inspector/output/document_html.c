/* Writes a document as one HTML page. page.css styles it, and page.js, flame.js and explorer.js
 * make it work. */
#include "base/text.h"
#include "output/document_parts.h"
#include "output/escape.h"
#include "output/flame.h"
#include "output/page_data.h"

enum {
    WARNINGS_IN_VIEW = 2, /* More would push the findings off the first screen. */
    MAX_BAR_NAME_COLUMNS = 80,
    MIN_LABELLED_PERCENT = 8, /* A narrower part of a bar has no room for its name. */
};

static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'; script-src 'unsafe-inline'\">\n";

struct page {
    FILE *out;
    const struct document *root;
    const struct part *opening; /* the findings that were put at the top, or null */
    bool has_navigation;
    unsigned depth; /* how many sections lie around the part that is being written */
};

/* Returns the document's first part of this kind that is in no named section, or null. */
static const struct part *find_own_part(const struct document *document, enum part_kind kind)
{
    vec_each (part, &document->parts) {
        if (!(part->readers & READERS_OF_PAGE))
            continue;
        if (part->kind == kind)
            return part;
        bool is_unnamed_section = part->kind == PART_SECTION && !part->key && !part->label;
        const struct part *inner = is_unnamed_section ? find_own_part(part->child, kind) : NULL;
        if (inner)
            return inner;
    }
    return NULL;
}

/* Writes the notes of the levels from `first` to `last`, and folds away all but the first few. */
static void put_warnings(const note_vec *notes, enum note_level first, enum note_level last,
                         const char *start, FILE *out)
{
    AUTO_VEC name_vec texts = {0};
    for (enum note_level level = first; level <= last; level++)
        vec_each (note, notes)
            if (note->level == level)
                vec_push(&texts, note->text);
    /* The fold takes a line itself, so it would gain nothing on a single warning. */
    bool is_folded = texts.len > WARNINGS_IN_VIEW + 1;
    for (size_t i = 0; i < texts.len; i++) {
        if (is_folded && i == WARNINGS_IN_VIEW)
            fprintf(out, "<details><summary>%zu more warnings</summary>\n", texts.len - i);
        put_element(out, start, texts.at[i], "</p>\n");
    }
    if (is_folded)
        fputs("</details>\n", out);
}

static void put_partial_banner(const note_vec *notes, FILE *out)
{
    fputs("<div class=\"partial\" role=\"alert\"><b>Partial result: some memory is missing from "
          "these figures.</b>\n",
          out);
    put_warnings(notes, LEVEL_PARTIAL, LEVEL_PARTIAL, "<p>", out);
    fputs("</div>\n", out);
}

/* The line breaks between the names are ours, so they are not spelled out. */
static void put_stack_attribute(const char *stack, FILE *out)
{
    AUTO_FREE char *copy = text_copy(stack);
    fputs(" data-stack=\"", out);
    for (char *rest = copy, *name; (name = strsep(&rest, "\n"));)
        put_element(out, "", name, rest ? "&#10;" : "\"");
}

static void put_part_attributes(const char *key, FILE *out)
{
    put_element(out, " href=\"#", key, "\"");
    put_element(out, " data-part=\"", key, "\"");
}

/* The link's words are in the style sheet, so that a copy of the sentence does not have them. */
static void put_link(const struct finding_link *link, FILE *out)
{
    if (!link->address && !link->stack && !link->part)
        return;
    fputs("<a class=\"evidence\" aria-label=\"Show the evidence\"", out);
    if (link->address) {
        fprintf(out, " href=\"#object=0x%llx\" data-object=\"0x%llx\"",
                (unsigned long long)link->address, (unsigned long long)link->address);
    } else if (link->stack) {
        fputs(" href=\"#\"", out);
        put_stack_attribute(link->stack, out);
    } else {
        put_part_attributes(link->part, out);
    }
    fputs("></a>", out);
}

static void put_findings(const finding_vec *findings, bool is_opening, FILE *out)
{
    vec_each (finding, findings) {
        AUTO_FREE char *text = finding_text(finding);
        put_element(out, is_opening ? "<li>" : "<p>", text, "");
        if (is_opening)
            put_link(&finding->link, out);
        fputs(is_opening ? "</li>\n" : "</p>\n", out);
    }
}

/* The page opens with what makes its figures partial, then the findings, then other warnings. */
static void put_opening(const struct page *page)
{
    const struct part *notes = find_own_part(page->root, PART_NOTES);
    if (notes && notes_are_partial(&notes->notes))
        put_partial_banner(&notes->notes, page->out);
    if (page->opening && page->opening->findings.list.len) {
        fputs("<ul class=\"answer\">\n", page->out);
        put_findings(&page->opening->findings.list, true, page->out);
        fputs("</ul>\n", page->out);
    }
    if (notes)
        put_warnings(&notes->notes, LEVEL_WARNING, LEVEL_SYMBOLS,
                     "<p class=\"warning\">Warning: ", page->out);
}

static void put_title(const char *title, FILE *out)
{
    if (*title)
        put_element(out, "<h3>", title, "</h3>\n");
}

static void put_fact(const struct part *fact, FILE *out)
{
    AUTO_FREE char *text = value_for_people(&fact->value);
    if (!*text)
        return;
    put_element(out, "<p class=\"fact\"><b>", fact->label, *fact->label ? ": </b>" : "</b>");
    put_element(out, "", text, "</p>\n");
}

static void put_sentences(const struct part *part, FILE *out)
{
    if (part->value.items.len)
        put_title(part->label, out);
    vec_each (sentence, &part->value.items)
        put_element(out, "<p>", sentence->text, "</p>\n");
}

static void put_left_out(size_t count, FILE *out)
{
    AUTO_FREE char *text = describe_left_out(count);
    if (count)
        put_element(out, "<p>", text, "</p>\n");
}

/* Writes what page.js needs to sort by a cell, and explorer.js to link it. */
static void put_cell_attributes(const struct value *value, const char *text, FILE *out)
{
    if (!value->is_known)
        return;
    if (value->kind == VALUE_ADDRESS)
        fputs(" data-address", out);
    else if (value->kind == VALUE_BYTES || value->kind == VALUE_COUNT ||
             value->kind == VALUE_INTEGER)
        fprintf(out, " data-value=\"%lld\"", (long long)value->integer);
    else if (value->kind == VALUE_NUMBER || value->kind == VALUE_SHARE ||
             value->kind == VALUE_SECONDS)
        fprintf(out, " data-value=\"%g\"", value->real);
    else if (value->kind == VALUE_NAME && *text == ' ')
        put_element(out, " data-whole=\"", value->text, "\"");
}

static void put_row(const struct grid *grid, size_t row, FILE *out)
{
    static const char classes[] = {
        [ALIGN_RIGHT] = 'r', [ALIGN_LEFT] = 'l', [ALIGN_NAME] = 'n', [ALIGN_PATH] = 'p'};
    const struct document *source = vec_at(&grid->sources, row);
    fputs(source && (source->frames || source->stack) ? "<tr tabindex=\"0\"" : "<tr", out);
    if (source && source->stack)
        put_stack_attribute(source->stack, out);
    else if (source && source->frames)
        put_element(out, " data-frames=\"", source->frames, "\"");
    fputc('>', out);
    for (size_t i = 0, part = 0; i < grid->columns.len; i++, part++) {
        while (source && !(vec_at(&source->parts, part).readers & READERS_PEOPLE))
            part++;
        if (!grid->columns.at[i].width)
            continue;
        fprintf(out, "<%s class=\"%c\"", row ? "td" : "th", classes[grid->columns.at[i].alignment]);
        if (source)
            put_cell_attributes(&source->parts.at[part].value, grid_cell(grid, row, i), out);
        put_element(out, ">", grid_cell(grid, row, i), row ? "</td>" : "</th>");
    }
    fputs("</tr>\n", out);
}

/* A link can lead to a table that lies in no section. */
static void put_table(const struct page *page, const struct part *part)
{
    FILE *out = page->out;
    CLEANUP(grid_free) struct grid grid;
    grid_init(&grid, part->table);
    if (!grid.rows)
        return;
    if (part->key && !page->depth)
        put_element(out, "<div id=\"", part->key, "\"></div>");
    put_title(part->label, out);
    fputs("<div class=\"wide\"><table", out);
    if (part->table->is_ranked)
        fprintf(out, " data-in-view=\"%zu\"", page->root->rows_in_view);
    fputs(">\n", out);
    for (size_t row = 0; row < grid.rows; row++)
        put_row(&grid, row, out);
    fputs("</table></div>\n", out);
    put_left_out(grid.left_out, out);
}

static void put_bar_link(const struct part *bar, const char *name, const char *more, FILE *out)
{
    fputs("<a", out);
    put_part_attributes(bar->key, out);
    fputs(more, out);
    put_element(out, " data-name=\"", name, "\">");
}

static void put_bar(const struct part *bar, FILE *out)
{
    const struct part *parts = bar->child->parts.at;
    size_t count = bar->child->parts.len;
    if (!count)
        return;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += (double)(uint64_t)parts[i].value.integer;
    put_element(out, "<figure><figcaption>", bar->label, "");
    fprintf(out, ": %s</figcaption>\n<div class=\"bar\" aria-hidden=\"true\">",
            human_bytes(total).text);
    for (size_t i = 0; i < count; i++) {
        double percent = 100 * (double)(uint64_t)parts[i].value.integer / total;
        fprintf(out, "<span class=\"c%zu\" style=\"width:%.2f%%\">", i, percent);
        put_bar_link(bar, parts[i].label, " tabindex=\"-1\"", out);
        put_element(out, "", percent >= MIN_LABELLED_PERCENT ? parts[i].label : "",
                    "&nbsp;</a></span>");
    }
    fputs("</div>\n<p class=\"key\">", out);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = text_shortened(parts[i].label, MAX_BAR_NAME_COLUMNS, false);
        AUTO_FREE char *size = value_for_people(&parts[i].value);
        fprintf(out, "<span><i class=\"c%zu\"></i>", i);
        put_bar_link(bar, parts[i].label, "", out);
        put_markup(out, name);
        put_element(out, " <b>", size, "</b></a></span> ");
    }
    fputs("</p></figure>\n", out);
}

static void put_listing(const struct document *listing, FILE *out)
{
    AUTO_FREE char *json = NULL;
    size_t size;
    FILE *stream = open_memstream(&json, &size);
    if (!stream)
        out_of_memory();
    document_write_json(listing, stream);
    if (fclose(stream))
        out_of_memory();
    fputs("<pre>", out);
    for (char *rest = json, *line; (line = strsep(&rest, "\n"));)
        put_element(out, "", line, rest ? "\n" : "</pre>\n");
}

static void put_navigation(struct page *page)
{
    fputs("<nav>", page->out);
    vec_each (part, &page->root->parts) {
        if (part->kind != PART_SECTION || !part->key || !part->label)
            continue;
        fputs("<a", page->out);
        put_part_attributes(part->key, page->out);
        put_element(page->out, ">", part->key, "</a> ");
    }
    fputs("</nav>\n", page->out);
    page->has_navigation = true;
}

static void put_parts(struct page *page, const struct document *document);

static void put_section(struct page *page, const struct part *part)
{
    if (!part->label) {
        put_parts(page, part->child);
        return;
    }
    if (!page->has_navigation)
        put_navigation(page);
    if (part->key)
        put_element(page->out, "<section id=\"", part->key, "\">");
    else
        fputs("<section>", page->out);
    put_element(page->out, "<h2>", part->label, "</h2>\n");
    page->depth++;
    put_parts(page, part->child);
    page->depth--;
    fputs("</section>\n", page->out);
}

static void put_part(struct page *page, const struct part *part)
{
    switch (part->kind) {
    case PART_VALUE:
        put_fact(part, page->out);
        break;
    case PART_PARAGRAPH:
    case PART_ITEM:
        put_element(page->out, "<p>", part->value.text, "</p>\n");
        break;
    case PART_SENTENCES:
        put_sentences(part, page->out);
        break;
    case PART_FINDINGS:
        if (part != page->opening)
            put_findings(&part->findings.list, false, page->out);
        break;
    case PART_SECTION:
        put_section(page, part);
        break;
    case PART_LISTING:
        put_listing(part->child, page->out);
        break;
    case PART_TABLE:
        put_table(page, part);
        break;
    case PART_SECTIONS:
        page->depth++;
        vec_each (section, &part->table->rows)
            put_parts(page, *section);
        page->depth--;
        put_left_out(part->table->left_out, page->out);
        break;
    case PART_BAR:
        put_bar(part, page->out);
        break;
    case PART_FLAME_GRAPH:
        flame_write(
            &(struct profile_output){.profile = part->flame.profile, .view = part->flame.view},
            part->key, page->out);
        break;
    case PART_HOLDER_TREE:
        page_put_holder_tree(part->tree, page->out);
        break;
    case PART_EXCERPT:
        page_put_excerpt(part->excerpt, part->label, page->out);
        break;
    case PART_NOTES:
        break;
    }
}

static void put_parts(struct page *page, const struct document *document)
{
    vec_each (part, &document->parts)
        if (part->readers & READERS_OF_PAGE)
            put_part(page, part);
}

void document_write_html(const struct document *document, FILE *out)
{
    struct page page = {out, document, find_own_part(document, PART_FINDINGS), false, 0};
    const char *title = document->title ? document->title : "heapinspect";
    fprintf(out, "%s<style>%s</style>\n", page_head, page_style);
    put_element(out, "<title>", title, "</title></head>\n<body class=\"page\">\n");
    put_element(out, "<h1>", title, "</h1>\n");
    put_opening(&page);
    /* The script looks for a row's flame graph in the nearest section around the row. */
    bool has_own_graph = find_own_part(document, PART_FLAME_GRAPH);
    fputs(has_own_graph ? "<section>\n" : "", out);
    put_parts(&page, document);
    fputs(has_own_graph ? "</section>\n" : "", out);
    fprintf(out,
            "<noscript><p>The flame graph and the tree of holders need scripts; -f svg draws a "
            "graph without.</p></noscript>\n"
            "<script>\n%s</script>\n</body></html>\n",
            page_script);
}
