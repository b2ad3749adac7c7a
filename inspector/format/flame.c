#include "format/flame.h"

#include <math.h>

#include "analysis/call_tree.h"
#include "format/escape.h"
#include "format/summary.h"

enum { WIDTH = 1200, MARGIN = 10, SPAN = WIDTH - 2 * MARGIN, ROW = 17, MOST_NODES = 20000 };
enum { MOST_NAME_COLUMNS = 400, NOTE_COLUMNS = 160, MOST_NOTES = 6 };
#define LETTER 7.25 /* pixels, in the monospaced font */
#define THINNEST 0.3

extern const char flame_script[];
__asm__(".pushsection .rodata\n"
        "flame_script: .incbin \"inspector/format/flame.js\"\n"
        ".byte 0\n"
        ".popsection");

static const char style[] =
    "#flame text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c1c1c}"
    "#flame .title{font:bold 16px sans-serif}#flame .warning{fill:#a33000}"
    "#flame .frame,#reset{cursor:pointer}#flame #reset{fill:#0550ae}"
    "#flame .frame text{pointer-events:none}#flame .frame rect{stroke:#fff;stroke-width:.3}"
    "#flame .frame:hover rect{stroke:#000;stroke-width:1}#flame .hidden{display:none}"
    "#flame .above{opacity:.5}#flame .match rect{fill:#e58cf0}"
    "#search{width:100%;height:100%;box-sizing:border-box;font:12px sans-serif}";

struct drawing {
    const struct profile *profile;
    struct names names;
    struct call_tree tree;
    bool is_difference;
    unsigned top;
    FILE *out;
};

static void put_colour(const struct drawing *drawing, const struct tree_node *node,
                       const char *name)
{
    if (!drawing->is_difference) {
        /* Greens, as is usual for memory; a name keeps its colour wherever it appears. */
        unsigned shade = (unsigned)(hash_bytes(name, strlen(name)) >> 40);
        fprintf(drawing->out, "rgb(%u,%u,%u)", 110 + shade % 70, 200 + shade / 70 % 30,
                120 + shade / 2100 % 60);
        return;
    }
    double strength = sqrt(fmin(fabs((double)node->value) / (double)MAX(node->width, 1), 1));
    int faded = 228 - (int)(130 * strength), full = 228 + (int)(27 * strength);
    fprintf(drawing->out, "rgb(%d,%d,%d)", node->value > 0 ? full : faded,
            node->value > 0 ? faded : faded + (int)(45 * strength), node->value > 0 ? faded : full);
}

static void put_node(const struct drawing *drawing, const struct tree_node *node)
{
    FILE *out = drawing->out;
    const struct profile *profile = drawing->profile;
    double total = (double)MAX(drawing->tree.nodes.at[0].width, 1);
    double x = MARGIN + SPAN * (double)node->start / total,
           width = SPAN * (double)node->width / total;
    unsigned y = drawing->top + ROW * node->depth;
    AUTO_FREE char *printable =
        text_printable(node->name == NONE ? "all" : names_text(&drawing->names, node->name));
    AUTO_FREE char *name = text_shortened(printable, MOST_NAME_COLUMNS, false);

    fprintf(
        out,
        "<g class=\"frame%s\" data-start=\"%llu\" data-width=\"%llu\" data-depth=\"%u\"><title>",
        width < THINNEST ? " hidden" : "", (unsigned long long)node->start,
        (unsigned long long)node->width, node->depth);
    put_markup(out, name);
    if (drawing->is_difference)
        fprintf(out, " (%s: from %s to %s)", summary_change(profile, (double)node->value).text,
                summary_value(profile, (double)node->before).text,
                summary_value(profile, (double)(node->before + node->value)).text);
    else
        fprintf(out, " (%s, %.2f%%)", summary_value(profile, (double)node->value).text,
                100 * (double)node->width / total);
    fprintf(out, "</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"", x, y,
            width, ROW - 1);
    put_colour(drawing, node, name);
    fprintf(out, "\"/><text x=\"%.1f\" y=\"%u\">", x + 3, y + 12);
    if (width - 6 >= 3 * LETTER) {
        AUTO_FREE char *label = text_shortened(name, (size_t)((width - 6) / LETTER), false);
        put_markup(out, label);
    }
    fputs("</text></g>\n", out);
}

static void put_line(FILE *out, const char *class, unsigned y, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    AUTO_FREE char *shown = text_shortened(printable, NOTE_COLUMNS, false);
    fprintf(out, "<text class=\"%s\" x=\"%d\" y=\"%u\">", class, MARGIN, y);
    put_markup(out, shown);
    fputs("</text>\n", out);
}

static void put_controls(const struct drawing *drawing)
{
    FILE *out = drawing->out;
    unsigned y = drawing->top - 2 * ROW;
    const struct tree_node *root = drawing->tree.nodes.at;
    AUTO_FREE char *legend =
        text_format("%s %s%s. Click to zoom%s%s%s.", drawing->is_difference ? "Change" : "Total",
                    (drawing->is_difference ? summary_change : summary_value)(drawing->profile,
                                                                              (double)root->value)
                        .text,
                    drawing->is_difference ? "; red grew, blue shrank" : "",
                    drawing->tree.narrowest ? "; frames under " : "",
                    drawing->tree.narrowest
                        ? summary_value(drawing->profile, (double)drawing->tree.narrowest).text
                        : "",
                    drawing->tree.narrowest ? " are not drawn" : "");
    put_line(out, "legend", y + 4, legend);
    fprintf(out,
            "<text id=\"reset\" class=\"hidden\" x=\"%d\" y=\"%u\">Reset zoom</text>\n"
            "<text id=\"matched\" x=\"%d\" y=\"%u\" text-anchor=\"end\"></text>\n"
            "<foreignObject x=\"%d\" y=\"%u\" width=\"180\" height=\"22\"><input "
            "xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" "
            "placeholder=\"Search (regex)\"/></foreignObject>\n"
            "<text id=\"details\" x=\"%d\" y=\"%u\"></text>\n",
            WIDTH - 470, y + 4, WIDTH - 200, y + 4, WIDTH - MARGIN - 180, y - 11, MARGIN,
            y + ROW + 9);
}

void flame_write(const struct report *report, bool stands_alone, FILE *out)
{
    struct drawing drawing = {
        .profile = report->profile, .is_difference = report->profile->is_difference, .out = out};
    names_open(&drawing.names, report->profile, report->view->by);
    call_tree_build(&drawing.tree, &drawing.names, MOST_NODES);
    /* Missing memory matters more than missing names. */
    AUTO_VEC name_vec warnings = {0};
    for (enum note_level level = LEVEL_PARTIAL; stands_alone && level > LEVEL_FACT; level--)
        vec_each (note, &report->profile->notes)
            if (note->level == level && warnings.len < MOST_NOTES)
                vec_push(&warnings, note->text);
    drawing.top = 3 * ROW + (stands_alone ? 2 * ROW + ROW * (unsigned)warnings.len : 0);
    unsigned height = drawing.top + ROW * (drawing.tree.depth + 1) + MARGIN;

    fprintf(out, "<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flame\" viewBox=\"0 0 %d %u\" ",
            WIDTH, height);
    if (stands_alone)
        fprintf(out, "width=\"%d\" height=\"%u\" ", WIDTH, height);
    fprintf(out,
            "data-margin=\"%d\" data-span=\"%d\" data-letter=\"%g\"%s>\n<style>%s</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            MARGIN, SPAN, LETTER, drawing.tree.narrowest ? " data-pruned=\"yes\"" : "", style);
    if (stands_alone) {
        AUTO_FREE char *title = summary_title(report->profile);
        put_line(out, "title", 24, title);
    }
    for (unsigned i = 0; i < warnings.len; i++)
        put_line(out, "warning", 26 + ROW * (i + 1), warnings.at[i]);
    put_controls(&drawing);
    vec_each (node, &drawing.tree.nodes)
        put_node(&drawing, node);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
    vec_free(&drawing.tree.nodes);
    names_close(&drawing.names);
}

void svg_write(const struct report *report, FILE *out)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    flame_write(report, true, out);
}
