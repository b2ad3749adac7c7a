#include "report/report.h"
#include "base/available_memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "report/report_brief.h"

/* This much is set aside, so that there is memory left to write the fallback with. */
enum { BYTES_TO_FINISH = 2 << 20 };

/* A report without the graph, which is made first and written only if building the graph runs out
 * of the memory that a limit allows. */
struct fallback {
    struct output *output;
    const struct options *options;
    struct report_data data;
    struct view view;
    struct document *document;
    void *reserve;
};

/* The document borrows `view`, which this sets. --focus and --skip narrow the tables alone: the
 * conclusions are of the whole process. */
static void make_document(struct document *document, struct view *view, struct report_data *data,
                          const struct options *options, struct output *output)
{
    *view = output->format->id == FORMAT_HTML ? document_widen_for_page(document, &options->view)
                                              : options->view;
    /* Only an unknown sample type could fail, and `report` takes none. */
    if (data->has_stacks)
        view_apply(view, &data->stacks, &(struct error){0});
    if (output->format->id != FORMAT_TEXT || options->has_top || view->focus) {
        report_document(document, data, view);
        return;
    }
    output->width = output->width ? output->width : BRIEF_COLUMNS;
    report_brief_document(document, data, &options->view);
}

static int write_fallback(void *context)
{
    struct fallback *self = context;
    alloc_free(self->reserve);
    end_progress();
    return (int)output_document(self->output, self->document, &self->data.notes);
}

static void prepare_fallback(struct fallback *self, struct input *input)
{
    AUTO_FREE char *why = text_format(
        "the graph of objects needs more than the %s of memory that the limit leaves; raise the "
        "limit with ulimit -v or -d",
        human_bytes((double)available_memory()).text);
    if (!input_report(input, self->options, why, &self->data, &(struct error){0}))
        return;
    make_document(self->document, &self->view, &self->data, self->options, self->output);
    self->reserve = malloc(BYTES_TO_FINISH);
    alloc_set_last_resort((struct last_resort){write_fallback, self});
}

static void fallback_close(struct fallback *self)
{
    document_free(&self->document);
    report_data_free(&self->data);
    alloc_free(self->reserve);
}

enum status command_report(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, WRITES_REPORT_OR_PAGE);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(report_data_free) struct report_data data = {0};
    CLEANUP(fallback_close)
    struct fallback fallback = {.output = &output, .options = options, .document = document_new()};
    struct error error;
    if (!input_open_target(&input, options, binaries, &error))
        return report_failure(&error);
    if (available_memory_is_limited())
        prepare_fallback(&fallback, &input);
    bool is_built = input_report(&input, options, NULL, &data, &error);
    alloc_set_last_resort((struct last_resort){0});
    if (!is_built)
        return report_failure(&error);
    AUTO_DOCUMENT struct document *document = document_new();
    struct view view;
    make_document(document, &view, &data, options, &output);
    return output_document(&output, document, &data.notes);
}
