#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "format/findings.h"

enum status command_report(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    bool is_page = options->format == format_named("html");
    enum status status = output_open(&output, options, !is_page);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(findings_free) struct findings findings;
    struct error error;
    if (!input_findings(&input, options, binaries, &findings, &error))
        return report_failure(&error);
    if (output_is(&output, "json"))
        findings_write_json(&findings, &options->view, output.stream);
    else if (is_page)
        findings_write_html(&findings, &options->view, output.stream);
    else
        findings_write_text(&findings, &options->view, output.medium, output.stream);
    return output_finish(&output, &findings.notes);
}
