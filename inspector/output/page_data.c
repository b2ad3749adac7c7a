#include "output/page_data.h"

#include <inttypes.h>

#include "base/text.h"
#include "output/escape.h"

/* A C++ type can take thousands of columns, and a path has up to 32 of them. */
enum { MAX_NAME_COLUMNS = 300 };

/* The end of a path says more than its middle, so a long text loses that. */
static void put_name(const char *text, FILE *out)
{
    AUTO_FREE char *whole = text_printable(text);
    bool is_long = text_columns(whole) > MAX_NAME_COLUMNS;
    AUTO_FREE char *start = text_shortened(whole, is_long ? MAX_NAME_COLUMNS / 2 : SIZE_MAX, false),
                   *end = text_shortened(whole, MAX_NAME_COLUMNS / 2, true);
    put_markup(out, start);
    put_markup(out, is_long ? end : "");
}

/* Each line is "DEPTH BYTES RETAINED OBJECTS EXAMPLE NAME". */
void page_put_holder_tree(const struct holder_tree *tree, FILE *out)
{
    fprintf(out, "<div class=\"tree\" data-left-out=\"%zu\"><div class=\"data\">", tree->left_out);
    vec_each (node, &tree->nodes) {
        fprintf(out, "%u %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIx64 " ", node->depth,
                node->bytes, node->retained, node->objects, node->example);
        put_name(node->name, out);
        fputc('\n', out);
    }
    fputs("</div></div>\n", out);
}

/* A link is "OBJECT,ROOT,GRADE,OFFSET,IS_OWNING", where -1 stands for none. */
static void put_links(const struct excerpt_link *links, size_t count, FILE *out)
{
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%d,%u,%u,%" PRId64 ",%d", i ? ";" : "", (int)links[i].object, links[i].root,
                links[i].grade, (int64_t)links[i].offset, links[i].is_owning);
}

/* Each line is "ADDRESS SIZE HELD RETAINED NAME". That of an open object goes on with "HOLDER
 * VERDICT REFERENCE_COUNT REFERRER_COUNT REFERENCES REFERRERS". */
static void put_object(const struct excerpt_object *object, FILE *out)
{
    fprintf(out, "%" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %u", object->address,
            object->size, object->held, object->retained, object->name);
    if (object->is_open) {
        fprintf(out, " %u %u %" PRIu64 " %" PRIu64 " ", object->holder, object->verdict,
                object->reference_count, object->referrer_count);
        put_links(object->references.at, object->references.len, out);
        fputc(' ', out);
        put_links(object->referrers.at, object->referrers.len, out);
    }
    fputc('\n', out);
}

void page_put_excerpt(const struct excerpt *excerpt, const char *input, FILE *out)
{
    fprintf(out, "<div id=\"excerpt\" data-all=\"%" PRIu64 "\"%s", excerpt->all_objects,
            excerpt->has_retained ? " data-retained=\"yes\"" : "");
    put_element(out, " data-input=\"", input, "\"><div class=\"data\">");
    for (uint32_t i = 0; i < excerpt->strings.entries.len; i++) {
        put_name(intern_get(&excerpt->strings, i), out);
        fputc('\n', out);
    }
    fputs("</div><div class=\"data\">", out);
    vec_each (object, &excerpt->objects)
        put_object(object, out);
    fputs("</div></div>\n", out);
}
