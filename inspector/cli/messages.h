/* Everything that is said on standard error. */
#pragma once

#include "cli/options.h"
#include "service/events.h"
#include "snapshot/snapshot.h"

/* One line, with the program's name before it and a target's text made harmless. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
/* From now on, messages also go to the system log; with `or_kernel`, to the kernel's log where no
 * daemon listens. */
void say_also_to_system_log(bool or_kernel);

/* As `say` of struct events. */
void say_event(void *context, const char *line);
enum status status_of(enum outcome outcome);

enum status report_failure(const struct error *error);
/* Prints the warnings, and returns the status that they amount to. */
enum status report_warnings(const note_vec *notes);
void report_pause(const struct capture *capture);

/* Shows on a terminal, once the work has taken a second. */
void show_progress(const char *work, uint64_t done, uint64_t total);
void end_progress(void);

/* The width to fit text to, or 0 if `fd` is no terminal. */
size_t terminal_width(int fd);
