/* A flame graph as a picture. Where scripts run, flame.js puts the page's graph in its place. */
#include <math.h>

#include "output/escape.h"
#include "output/flame.h"
#include "output/summary.h"

enum { WIDTH = 1200, MARGIN = 10, SPAN = WIDTH - 2 * MARGIN, ROW = 17 };
enum { MAX_NAME_COLUMNS = 400, NOTE_COLUMNS = 160 };
#define LETTER 7.25 /* pixels, in the monospaced font */
#define THINNEST 0.5

static const char style[] =
    "#still text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c1c1c}"
    "#still .title{font:bold 16px sans-serif}#still .warning{fill:#7a2400}"
    "#still .partial{fill:#b3001b;font-weight:bold}#still rect{stroke:#fff;stroke-width:.3}";

struct drawing {
    struct flame flame;
    unsigned top; /* of what comes next */
    FILE *out;
};

static void put_colour(const struct drawing *drawing, const struct tree_node *node,
                       const char *name)
{
    if (!drawing->flame.profile->is_difference) {
        /* Greens, as is usual for memory; a name keeps its colour wherever it appears. */
        unsigned shade = (unsigned)(hash_bytes(name, strlen(name)) >> 40);
        fprintf(drawing->out, "rgb(%u,%u,%u)", 110 + shade % 70, 200 + shade / 70 % 30,
                120 + shade / 2100 % 60);
        return;
    }
    double change = flame_is_noise(node) ? 0 : fabs((double)node->value),
           strength = sqrt(fmin(change / (double)MAX(node->width, 1), 1));
    int faded = 228 - (int)(110 * strength), full = 228 + (int)(27 * strength);
    fprintf(drawing->out, "rgb(%d,%d,%d)", node->value > 0 ? full : faded,
            node->value > 0 ? faded : faded + (int)(45 * strength), node->value > 0 ? faded : full);
}

static void put_node(const struct drawing *drawing, const struct tree_node *node)
{
    FILE *out = drawing->out;
    const struct flame *flame = &drawing->flame;
    const struct profile *profile = flame->profile;
    double total = (double)MAX(flame->tree.nodes.at[0].width, 1);
    double x = MARGIN + SPAN * (double)node->start / total,
           width = SPAN * (double)node->width / total;
    if (width < THINNEST && node->depth)
        return;
    unsigned y = drawing->top + ROW * node->depth;
    AUTO_FREE char *printable =
        text_printable(node->name == NONE ? flame->root : names_text(&flame->names, node->name));
    AUTO_FREE char *name = text_shortened(printable, MAX_NAME_COLUMNS, false);
    struct short_text change = summary_change(profile, (double)node->value);
    put_element(out, "<g class=\"frame\"><title>", name, "");
    if (profile->is_difference)
        fprintf(out, " (%s: from %s to %s)", change.text,
                profile_amount(profile, (double)node->before).text,
                profile_amount(profile, (double)(node->before + node->value)).text);
    else
        fprintf(out, " (%s, %.2f%%)", profile_amount(profile, (double)node->value).text,
                100 * (double)node->width / total);
    fprintf(out, "</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"", x, y,
            width, ROW - 1);
    put_colour(drawing, node, name);
    fprintf(out, "\"/><text x=\"%.1f\" y=\"%u\">", x + 3, y + 12);
    if (width - 6 >= 3 * LETTER) {
        AUTO_FREE char *whole =
            profile->is_difference && node->value
                ? text_format("%s%s %s", flame_is_noise(node) ? "~" : "", change.text, name)
                : text_copy(name);
        AUTO_FREE char *label = text_shortened(whole, (size_t)((width - 6) / LETTER), false);
        put_markup(out, label);
    }
    fputs("</text></g>\n", out);
}

/* Folds the text over as many lines as it needs. */
static void put_text(struct drawing *drawing, const char *class, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    fprintf(drawing->out, "<text class=\"%s\">", class);
    for (const char *rest = printable; *rest;) {
        const char *end = rest, *after_space = NULL;
        for (size_t columns = 0; *end && columns < NOTE_COLUMNS; columns++)
            after_space = utf8_next(&end) == ' ' ? end : after_space;
        end = *end && after_space ? after_space : end;
        AUTO_FREE char *line = text_copy_n(rest, (size_t)(end - rest));
        fprintf(drawing->out, "<tspan x=\"%d\" y=\"%u\">", MARGIN, drawing->top += ROW);
        put_element(drawing->out, "", line, "</tspan>");
        rest = end;
    }
    fputs("</text>\n", drawing->out);
}

static void put_header(struct drawing *drawing, const struct profile_output *output)
{
    static const enum note_level order[] = {LEVEL_PARTIAL, LEVEL_FACT, LEVEL_WARNING,
                                            LEVEL_SYMBOLS};
    static const char *const classes[LEVELS] = {"fact", "warning", "warning", "partial"};
    CLEANUP(sites_close) struct sites sites;
    CLEANUP(notes_free) note_vec facts = {0};
    AUTO_FREE char *title = summary_title(output->profile);
    sites_open(&sites, output->profile, output->view);
    summary_facts(output->profile, &sites.total, &facts);
    put_text(drawing, "title", title);
    drawing->top += ROW / 2;
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        vec_each (note, &facts) {
            AUTO_FREE char *line = text_format("%s%s", note_prefix(note->level), note->text);
            if (note->level == order[i])
                put_text(drawing, classes[note->level], line);
        }
    }
    put_text(drawing, "legend", drawing->flame.legend);
    drawing->top += ROW / 2;
}

void svg_write(const struct profile_output *output, FILE *out)
{
    /* The height comes first, and depends on how the header folds. */
    AUTO_FREE char *header = NULL;
    size_t size;
    struct drawing drawing = {.top = ROW / 2, .out = open_memstream(&header, &size)};
    if (!drawing.out)
        out_of_memory();
    flame_open(&drawing.flame, output);
    put_header(&drawing, output);
    fclose(drawing.out);
    drawing.out = out;
    unsigned height = drawing.top + ROW * (drawing.flame.tree.depth + 1) + MARGIN;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" "
            "viewBox=\"0 0 %d %u\" width=\"%d\" height=\"%u\">\n<style>%s\n%s</style>\n"
            "<g id=\"still\"><rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s",
            WIDTH, height, WIDTH, height, style, page_style, header);
    vec_each (node, &drawing.flame.tree.nodes)
        put_node(&drawing, node);
    fputs("</g>\n", out);
    flame_put_data(&drawing.flame, "metadata", "graph", out);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", page_script);
    flame_close(&drawing.flame);
}
