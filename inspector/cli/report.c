#include "report/report.h"
#include "base/available_memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"

enum { BYTES_TO_FINISH = 2 << 20 };

static enum status write_findings(struct output *output, const struct options *options,
                                  struct findings *findings)
{
    if (output->format->id == FORMAT_JSON)
        findings_write_json(findings, &options->view, output->stream);
    else if (output->format->id == FORMAT_HTML)
        findings_write_html(findings, &options->view, output->stream);
    else
        findings_write_text(findings, &options->view, output->style, output->stream);
    return output_finish(output, &findings->notes);
}

/* A report without the graph, in case the graph takes more memory than a limit allows. */
struct fallback {
    struct output *output;
    const struct options *options;
    struct findings findings;
    void *reserve;
};

static int write_fallback(void *context)
{
    struct fallback *self = context;
    free(self->reserve);
    end_progress();
    return (int)write_findings(self->output, self->options, &self->findings);
}

static void prepare_fallback(struct fallback *self, struct input *input)
{
    AUTO_FREE char *why = text_format(
        "the graph of objects needs more than the %s of memory that the limit leaves; raise the "
        "limit with ulimit -v or -d",
        human_bytes((double)available_memory()).text);
    if (!input_findings(input, self->options, why, &self->findings, &(struct error){0}))
        return;
    self->reserve = malloc(BYTES_TO_FINISH);
    alloc_set_last_resort((struct last_resort){write_fallback, self});
}

static void fallback_close(struct fallback *self)
{
    findings_free(&self->findings);
    free(self->reserve);
}

enum status command_report(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, WRITES_REPORT_OR_PAGE);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(findings_free) struct findings findings = {0};
    CLEANUP(fallback_close) struct fallback fallback = {.output = &output, .options = options};
    struct error error;
    if (!input_open_target(&input, options, binaries, &error))
        return report_failure(&error);
    if (available_memory_is_limited())
        prepare_fallback(&fallback, &input);
    bool is_held = input_findings(&input, options, NULL, &findings, &error);
    alloc_set_last_resort((struct last_resort){0});
    return is_held ? write_findings(&output, options, &findings) : report_failure(&error);
}
