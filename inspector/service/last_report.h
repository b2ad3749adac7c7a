/* The report that a service leaves of a process that was killed or has crashed. */
#pragma once

#include "report/report_build.h"
#include "service/events.h"

enum report_file { REPORT_PAGE, REPORT_JSON, REPORT_FILES };

/* These return report.PID.html or report.PID.json, which the caller frees, and its ending. */
char *last_report_name(int pid, enum report_file file);
const char *last_report_ending(enum report_file file);

/* Builds the report of a session that reads a core or a last copy. `core` is the path of the core
 * if that is kept, or null; without it the findings have no commands. See report_build(). */
bool last_report_build(struct session *session, const char *core, const char *why_no_graph,
                       struct report_data *data, struct error *error);

/* Writes one of the files to `fd`, which stays open. On failure, returns false with errno set. */
bool last_report_write(const struct report_data *data, enum report_file file, int fd);

/* Says the opening sentences. */
void last_report_say(const struct report_data *data, const struct events *events);
