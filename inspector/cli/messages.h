/* Everything that is said on standard error. */
#pragma once

#include "cli/options.h"
#include "service/events.h"
#include "snapshot/snapshot.h"

/* Prints one line, with the program's name before it and with control characters spelled out. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
/* From now on, messages also go to the system log; with `or_kernel`, to the kernel's log where no
 * daemon listens. */
void say_also_to_system_log(bool or_kernel);

/* Prints a service's line. It has the form that struct events needs, and ignores `context`. */
void say_event(void *context, const char *line);
/* Returns the exit status for a service's outcome. */
enum status status_of(enum outcome outcome);

/* Prints the error's message, and returns STATUS_FAILED. */
enum status report_failure(const struct error *error);
/* Prints the warnings, and returns the status that they amount to. */
enum status report_warnings(const note_vec *notes);
/* Says how long the process was paused, if it was paused at all. */
void report_pause(const struct pause_budget *budget);

/* Shows a line of progress on a terminal, once the work has taken a second. `total` is 0 if it is
 * not known. */
void show_progress(const char *work, uint64_t done, uint64_t total);
/* Erases that line. */
void end_progress(void);

/* Says a line in the middle of long work, in place of the line of progress. */
void say_aside(const char *text);

/* Returns the width to fit text to: COLUMNS if that is set, or else the terminal's, or else 0. */
size_t terminal_width(int fd);
