#include "cli/messages.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

static bool uses_system_log;
static int kernel_log = -1;
static double progress_started, progress_shown;

void say_also_to_system_log(bool or_kernel)
{
    uses_system_log = true;
    openlog("heapinspect", LOG_PID, LOG_DAEMON);
    if (or_kernel && access("/dev/log", F_OK))
        kernel_log = open("/dev/kmsg", O_WRONLY | O_CLOEXEC);
}

static void log_line(const char *line)
{
    syslog(LOG_WARNING, "%s", line);
    /* dprintf would seek first, which the kernel's log refuses. */
    AUTO_FREE char *record = text_format("<%d>heapinspect: %.900s\n", LOG_DAEMON | LOG_ERR, line);
    if (kernel_log >= 0)
        write_all(kernel_log, record, strlen(record));
}

void say(const char *format, ...)
{
    char raw[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    AUTO_FREE char *line = text_printable(raw);
    end_progress();
    fprintf(stderr, "heapinspect: %s\n", line);
    if (uses_system_log)
        log_line(line);
}

enum status report_failure(const struct error *error)
{
    say("%s", error->message);
    return STATUS_FAILED;
}

void say_event(void *context, const char *line)
{
    (void)context;
    say("%s", line);
}

enum status status_of(enum outcome outcome)
{
    return outcome == OUTCOME_COMPLETE  ? STATUS_COMPLETE
           : outcome == OUTCOME_PARTIAL ? STATUS_PARTIAL
                                        : STATUS_FAILED;
}

enum status report_warnings(const note_vec *notes)
{
    return status_of(events_warn(&(struct events){.say = say_event}, notes));
}

void report_pause(const struct pause_budget *budget)
{
    if (budget->stops == 1)
        say("the process was paused for %.2f ms", budget->spent * 1e3);
    else if (budget->stops)
        say("the process was paused for %.2f ms in all, over %u stops", budget->spent * 1e3,
            budget->stops);
}

void show_progress(const char *work, uint64_t done, uint64_t total)
{
    double now = clock_seconds();
    if (progress_started <= 0)
        progress_started = now;
    if (now - progress_started < 1 || now - progress_shown < 0.2 || !isatty(STDERR_FILENO))
        return;
    progress_shown = now;
    fprintf(stderr, "\rheapinspect: %s: %s", work, human_bytes((double)done).text);
    if (total)
        fprintf(stderr, " of %s (%.0f%%)", human_bytes((double)total).text,
                100.0 * (double)MIN(done, total) / (double)total);
    fputs("\033[K", stderr);
}

void end_progress(void)
{
    if (progress_shown > 0)
        fputs("\r\033[K", stderr);
    progress_started = progress_shown = 0;
}

void say_aside(const char *text)
{
    end_progress();
    say("%s", text);
}

size_t terminal_width(int fd)
{
    const char *chosen = getenv("COLUMNS");
    uint64_t columns;
    struct winsize size;
    if (chosen && parse_unsigned(chosen, 10, &columns))
        return columns;
    if (ioctl(fd, TIOCGWINSZ, &size))
        return 0;
    return size.ws_col ? size.ws_col : 80;
}
