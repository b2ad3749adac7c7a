#include "report/trace.h"

#include "base/text.h"
#include "report/address.h"

static struct value address_of(const struct trace_step *step)
{
    return value_if(step->address, value_address(step->address));
}

static void add_retention(struct document *document, const struct trace *trace)
{
    AUTO_FREE char *state =
        trace->doubt
            ? text_format("It is possibly lost: no root leads to it, but %s. ", trace->doubt)
            : text_copy(trace->is_lost ? "No root leads to it, so it is lost. " : "");
    bool is_live = trace->path.len;
    if (is_live)
        document_add_paragraph(document, "%sFreeing it would release %s in %s object%s.", state,
                               human_bytes((double)trace->retained).text,
                               human_count((double)trace->retained_objects).text,
                               plural(trace->retained_objects));
    if (trace->contents) {
        document_add_paragraph(document, "It holds: %s", trace->contents);
        document_add(document, "contents", NULL, value_text(trace->contents));
    }
    document_add(document, "lost", NULL, value_bool(trace->is_lost));
    document_add(document, "possibly_lost", NULL, value_bool(trace->doubt));
    document_add(document, "retained", NULL, value_if(is_live, value_bytes(trace->retained)));
    document_add(document, "retained_objects", NULL,
                 value_if(is_live, value_count(trace->retained_objects)));
}

static void add_path(struct document *document, const struct trace *trace)
{
    struct document_table *table = document_add_table(document, "path", "Path, from the root");
    vec_each (step, &trace->path) {
        if (step->skipped) {
            struct document *gap = table_add_row(table);
            AUTO_FREE char *more =
                text_format("(%s more)", human_count((double)step->skipped).text);
            document_add(gap, NULL, "address", value_if(false, value_address(0)));
            document_add(gap, NULL, "holder", value_name(more));
        }
        struct document *row = table_add_row(table);
        document_add(row, "address", "address", address_of(step));
        document_add(row, "name", "holder", value_name(step->name));
        document_add(row, "skipped", NULL, value_count(step->skipped));
    }
}

static void add_referrers(struct document *document, const struct trace *trace,
                          const struct view *view)
{
    AUTO_FREE char *title =
        text_format("Referrers (%s)", human_count((double)trace->referrer_count).text);
    document_add(document, "referrer_count", NULL, value_count(trace->referrer_count));
    struct document_table *table = document_add_table(document, "referrers", title);
    size_t rows = table_limit(table, trace->referrers.len, view->top);
    for (size_t i = 0; i < rows; i++) {
        const struct trace_step *step = &trace->referrers.at[i];
        struct document *row = table_add_row(table);
        document_add(row, "address", "address", address_of(step));
        document_add(row, "name", NULL, value_name(step->name));
        document_add(row, "points_at", "points at", value_text(step->grade));
        document_add(row, "holder", "path", value_name(step->holder));
    }
}

static void add_references(struct document *document, const struct trace *trace,
                           const struct view *view)
{
    AUTO_FREE char *title = text_format("References (%s), the largest first",
                                        human_count((double)trace->reference_count).text);
    document_add(document, "reference_count", NULL, value_count(trace->reference_count));
    struct document_table *table = document_add_table(document, "references", title);
    size_t rows = table_limit(table, trace->references.len, view->top);
    for (size_t i = 0; i < rows; i++) {
        const struct trace_step *step = &trace->references.at[i];
        struct document *row = table_add_row(table);
        bool has_offset = step->offset != UINT64_MAX;
        struct value offset = value_if(has_offset, value_integer((int64_t)step->offset));
        document_add(row, "bytes", "holds", value_bytes(step->held));
        document_add(row, "retained", "retains",
                     value_if(step->retained, value_bytes(step->retained)));
        document_add(row, "size", NULL, value_bytes(step->size));
        document_add(row, "offset", "at",
                     has_offset
                         ? value_shown_as(offset, "+0x%llx", (unsigned long long)step->offset)
                         : offset);
        document_add(row, "address", "address", address_of(step));
        document_add(row, "points_at", "points at", value_text(step->grade));
        document_add(row, "name", "object", value_name(step->name));
    }
}

static void add_subject(struct document *document, const struct trace *trace)
{
    bool is_of_variable = trace->variable && !trace->path.len;
    document_add(document, "variable", NULL, value_name(trace->variable));
    if (is_of_variable)
        document_add_paragraph(document, "The variable `%s` points to %s object%s.",
                               trace->variable, human_count((double)trace->reference_count).text,
                               plural(trace->reference_count));
    else if (trace->variable)
        document_add_paragraph(document, "The variable `%s` points to this object.",
                               trace->variable);
    address_document(is_of_variable ? document_only_for(document, READERS_OF_JSON) : document,
                     &trace->answer, trace->stack.len);
}

void trace_document(struct document *document, const struct trace *trace, const note_vec *notes,
                    const struct view *view)
{
    document_add_notes(document, notes);
    add_subject(document, trace);
    add_retention(document, trace);
    add_path(document, trace);
    add_referrers(document, trace, view);
    add_references(document, trace, view);
    document_add(document, "stack", NULL, value_names(&trace->stack));
    struct document_table *stack = document_add_table(document, NULL, "Allocated by");
    vec_each (name, &trace->stack)
        document_add(table_add_row(stack), NULL, "function", value_name(*name));
}
