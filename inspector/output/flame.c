#include "output/flame.h"

#include "output/escape.h"
#include "output/flame_places.h"

/* This bounds the size of a page, and the time that a browser takes to open it. */
enum { MAX_NODES = 500000 };

__asm__(".pushsection .rodata\n"
        ".globl page_script, page_style\n"
        "page_script: .incbin \"inspector/output/page.js\"\n"
        ".incbin \"inspector/output/explorer.js\"\n"
        ".incbin \"inspector/output/flame_tree.js\"\n"
        ".incbin \"inspector/output/flame.js\"\n"
        ".byte 0\n"
        "page_style: .incbin \"inspector/output/page.css\"\n"
        ".byte 0\n"
        ".popsection");

/* Returns a new string that says how to read the graph, and what it leaves out. */
static char *describe(const struct flame *flame)
{
    const struct call_tree *tree = &flame->tree;
    AUTO_FREE char *pruned =
        tree->narrowest ? text_format(" Frames under %s are left out; --focus shows them.",
                                      profile_amount(flame->profile, (double)tree->narrowest).text)
                        : text_copy("");
    AUTO_FREE char *cut =
        tree->cut_stacks
            ? text_format(" Only the outermost %s frames of %s deeper stack%s are "
                          "drawn; the tables and -f folded have the rest.",
                          human_count(MAX_DEPTH).text, human_count((double)tree->cut_stacks).text,
                          plural(tree->cut_stacks))
            : text_copy("");
    return text_format("%s%s%s",
                       flame->profile->is_difference
                           ? "Red (+) grew and blue (-) shrank; grey did not change, or (~) only "
                             "within sampling noise. A stack is as wide as its larger side."
                           : "Each frame is as wide as all that lies below it.",
                       pruned, cut);
}

void flame_open(struct flame *flame, const struct profile_output *output)
{
    *flame = (struct flame){.profile = output->profile,
                            .root = notes_find(&output->profile->notes, NOTE_FOCUS) ? "all in focus"
                                                                                    : "all"};
    names_open(&flame->names, output->profile, output->view->by);
    call_tree_build(&flame->tree, &flame->names, MAX_NODES);
    flame->legend = describe(flame);
}

void flame_close(struct flame *flame)
{
    call_tree_free(&flame->tree);
    names_close(&flame->names);
    alloc_free(flame->legend);
}

bool flame_is_noise(const struct tree_node *node)
{
    return tally_is_noise(&(struct tally){.value = node->value, .variance = node->variance});
}

/* Writes each node as "NAME,DEPTH,WIDTH[,VALUE,BEFORE,NOISE]". A node that is as wide as its
 * parent, as most are, is written as NAME alone. */
static void put_nodes(const struct flame *flame, FILE *out)
{
    const struct tree_node *root = flame->tree.nodes.at;
    vec_each (node, &flame->tree.nodes) {
        fprintf(out, "%s%u", node == root ? "" : " ", node->name + 1);
        if (node > root && node->depth == node[-1].depth + 1 && node->width == node[-1].width)
            continue;
        fprintf(out, ",%u,%llu", node->depth, (unsigned long long)node->width);
        if (flame->profile->is_difference || node->value != (int64_t)node->width)
            fprintf(out, ",%lld,%lld,%d", (long long)node->value, (long long)node->before,
                    flame_is_noise(node));
    }
}

void flame_put_data(const struct flame *flame, const char *tag, const char *key, FILE *out)
{
    const struct profile *profile = flame->profile;
    fprintf(out, "<%s class=\"flame\" data-key=\"%s\"%s", tag, key,
            profile->is_difference ? " data-difference=\"yes\"" : "");
    put_element(out, " data-unit=\"",
                profile_text(profile, profile->types.at[profile->default_type].unit), "\"");
    put_element(out, " data-legend=\"", flame->legend, "\">");
    fprintf(out, "<%s class=\"data\">%s", tag, flame->root);
    for (uint32_t id = 0; id < names_count(&flame->names); id++)
        put_element(out, "\n", names_text(&flame->names, id), "");
    fprintf(out, "</%s><%s class=\"data\">", tag, tag);
    put_nodes(flame, out);
    fprintf(out, "</%s><%s class=\"data\">", tag, tag);
    for (uint32_t id = 0; flame->tree.totals && id < names_count(&flame->names); id++)
        fprintf(out, " %lld,%lld", (long long)flame->tree.totals[id].value,
                (long long)flame->tree.totals[id].before);
    fprintf(out, "</%s><%s class=\"data\">", tag, tag);
    flame_put_places(&flame->names, out);
    fprintf(out, "</%s></%s>\n", tag, tag);
}

void flame_write(const struct profile_output *output, const char *key, FILE *out)
{
    CLEANUP(flame_close) struct flame flame;
    flame_open(&flame, output);
    flame_put_data(&flame, "div", key, out);
}
