#include "base/mapped_file.h"
#include "base/spill.h"
#include "cli/commands.h"

#include <fcntl.h>

#include "cli/messages.h"
#include "cli/suggestions.h"
#include "unwind/files/debuginfod.h"

enum {
    READS_TARGET = TAKES_ONE_INPUT | TAKES_OUTPUT | TAKES_PID | TAKES_PAUSE | TAKES_SYMBOLS,
    SHOWS_PROFILES = TAKES_OUTPUT | TAKES_SYMBOLS | TAKES_TOP | TAKES_FOCUS | TAKES_VIEW,
};

static const struct command commands[] = {
    {"", "([PROGRAM] INPUT | -p PID)", "a profile of a core, a process, a .heap or a pprof file",
     "  heapinspect core.1234                    the top sites, as a table\n"
     "  heapinspect core.1234 -o heap.pb.gz      a profile for pprof\n"
     "  heapinspect -p 1234 -o heap.html         a flame graph of a running process\n"
     "  coredumpctl dump 1234 | heapinspect -    a core from systemd\n",
     READS_TARGET | SHOWS_PROFILES, command_profile},
    {"report", "(CORE | -p PID)", "all that can be learned, conclusions first",
     "  heapinspect report core.1234\n"
     "  heapinspect report -p 1234 -o report.html\n",
     READS_TARGET | TAKES_TOP | TAKES_FOCUS | TAKES_GRAPH, command_report},
    {"diff", "BEFORE AFTER", "what grew and what shrank",
     "  heapinspect diff monday.pb.gz core.1234\n"
     "  heapinspect diff a.heap b.heap -o change.svg\n"
     "  heapinspect diff base.pb.gz new.pb.gz --fail-above 10M\n",
     SHOWS_PROFILES | FOR_DIFF, command_diff},
    {"trend", "(DIR | ARCHIVE | INPUT...)", "what grows steadily over many snapshots",
     "  heapinspect trend /var/lib/heaps\n"
     "  heapinspect trend jeprof.1234.*.heap -f json\n",
     SHOWS_PROFILES, command_trend},
    {"watch", "-d DIR (-p PID | --cgroup PATH | --name NAME | -- CMD...)",
     "snapshots over time, and a report at death",
     "  heapinspect watch -d /var/lib/heaps -p 1234\n"
     "  heapinspect watch -d heaps --preload --interval 10 -- python3 job.py\n"
     "  heapinspect watch -d heaps --preload --exec -- gunicorn app:app\n"
     "  heapinspect watch -d /var/lib/heaps --cgroup nginx.service --keep-core\n",
     TAKES_FOLDER | TAKES_PID | TAKES_SYMBOLS | TAKES_TOP | FOR_WATCH, command_watch},
    {"core-handler", "-d DIR PID", "for kernel.core_pattern; the core is on stdin",
     "  sysctl kernel.core_pattern='|/usr/bin/heapinspect core-handler -d /var/crash %P'\n"
     "  heapinspect core-handler -d /var/crash --keep-core 1234 < core\n",
     TAKES_FOLDER | FOR_HANDLER, command_core_handler},
    {"serve", "-p PID [--listen HOST:PORT]", "/debug/pprof/heap for a process that has none",
     "  heapinspect serve -p 1234 --listen 127.0.0.1:6060\n"
     "  pprof -top http://127.0.0.1:6060/debug/pprof/heap\n",
     TAKES_PID | TAKES_PAUSE | TAKES_SYMBOLS | FOR_SERVE, command_serve},
    {"info", "(INPUT | -p PID)", "what is there, and what a good profile lacks",
     "  heapinspect info core.1234\n"
     "  heapinspect info -p 1234 -f json\n",
     READS_TARGET | FOR_INFO, command_info},
    {"arenas", "(INPUT | -p PID)", "where the memory sits, with or without profiling",
     "  heapinspect arenas core.1234\n"
     "  heapinspect arenas -p 1234 -o census.pb.gz\n",
     READS_TARGET | TAKES_TOP | TAKES_TYPES | FOR_ARENAS, command_arenas},
    {"objects", "(INPUT | -p PID)", "each sampled live object",
     "  heapinspect objects -p 1234 --min-age 10m\n"
     "  heapinspect objects core.1234 --address 0x7f3a9c41d010\n",
     READS_TARGET | TAKES_TOP | TAKES_FOCUS | FOR_OBJECTS | TAKES_TYPES, command_objects},
    {"holders", "(CORE | -p PID)", "the variable and container that hold each byte",
     "  heapinspect holders core.1234\n"
     "  heapinspect holders -p 1234 -o holders.html\n"
     "  heapinspect holders core.1234 --focus parse_request\n"
     "  heapinspect holders core.1234 --address 0x7f3a9c41d010\n"
     "  heapinspect holders core.1234 --address sessions\n",
     READS_TARGET | SHOWS_PROFILES | TAKES_GRAPH | FOR_HOLDERS, command_holders},
    {"leaks", "(CORE | -p PID)", "memory that nothing points to",
     "  heapinspect leaks core.1234\n"
     "  heapinspect leaks -p 1234 --fail-above 1M\n",
     READS_TARGET | SHOWS_PROFILES | TAKES_GRAPH | FOR_LEAKS, command_leaks},
    {"types", "(CORE | -p PID)", "what the objects are",
     "  heapinspect types core.1234\n"
     "  heapinspect types core.1234 --type 'job.data=request' --show-contents\n"
     "  heapinspect types -p 1234 -o objects.heapsnapshot\n",
     READS_TARGET | TAKES_TOP | TAKES_FOCUS | TAKES_VIEW | TAKES_GRAPH, command_types},
    {"threads", "(CORE | -p PID)", "where each thread was",
     "  heapinspect threads core.1234\n"
     "  heapinspect threads -p 1234 -f json\n",
     READS_TARGET | SHOWS_PROFILES, command_threads},
};

static void print_help(const struct command *command)
{
    printf("Usage: heapinspect %s%s%s [OPTIONS]\n", command->name, *command->name ? " " : "",
           command->usage);
    printf("       %s\n", command->summary);
    if (!*command->name) {
        printf("\nheapinspect tells what filled the heap of a process that uses jemalloc or\n"
               "tcmalloc, and without its stacks, of one on glibc, musl or mimalloc.\n"
               "Any input may be compressed or archived; - is stdin. Formats:\n  " FORMAT_NAMES "\n"
               "\nOther commands, each with its own --help:\n");
        for (size_t i = 1; i < COUNT_OF(commands); i++)
            printf("  %-14s%s\n", commands[i].name, commands[i].summary);
    }
    options_print_help(command, stdout);
    if (!*command->name)
        printf("\nExit status: 0 complete, 1 nothing written, 2 wrong usage, 3 partial,\n"
               "4 --fail-above exceeded. --version prints the version.\n");
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 1; name && i < COUNT_OF(commands); i++)
        if (!strcmp(commands[i].name, name))
            return &commands[i];
    return commands;
}

/* Returns the command that the word nearly names, or null. A file of that name is an input. A word
 * of up to four letters may be one edit away, and a longer one two. */
static const struct command *find_meant(const char *word)
{
    const struct command *nearest = NULL;
    size_t least = strlen(word) > 4 ? 3 : 2;
    for (size_t i = 1; *word != '-' && access(word, F_OK) && i < COUNT_OF(commands); i++) {
        size_t distance = strlen(word) > 2 && starts_with(commands[i].name, word)
                              ? 1
                              : suggestions_distance(word, commands[i].name);
        if (distance < least) {
            least = distance;
            nearest = &commands[i];
        }
    }
    return nearest;
}

static enum status run(const struct options *options)
{
    CLEANUP(binary_cache_close) struct binary_cache binaries;
    struct error error;
    if (!binary_cache_open(&binaries, &options->locate, &error))
        return report_failure(&error);
    return options->command->run(options, &binaries);
}

/* If standard output or error is closed, the next file that we open takes its number, and would get
 * our messages. So each closed stream gets a stand-in, on which reads and writes fail as they did
 * before. The stand-ins are closed again in a program that we start. */
static void occupy_closed_streams(void)
{
    int fd;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close_indirect(&fd);
}

int main(int count, char **arguments)
{
    if (count == 2 && (!strcmp(arguments[1], "--version") || !strcmp(arguments[1], "-V"))) {
        printf("heapinspect " VERSION "\n");
        if (debuginfod_obstacle())
            printf("without debuginfod: %s\n", debuginfod_obstacle());
        return STATUS_COMPLETE;
    }
    if (count > 1 && !strcmp(arguments[1], "help")) {
        print_help(find_command(arguments[2]));
        return STATUS_COMPLETE;
    }
    const struct command *command = find_command(count > 1 ? arguments[1] : NULL);
    if (command->run == command_core_handler)
        core_handler_prepare();
    occupy_closed_streams();
    alloc_prepare();
    mapped_files_guard();
    /* The sandbox of core-handler may open no file for writing. */
    spill_allow(command->run == command_core_handler ? NULL : say_aside);
    const struct command *meant =
        command == commands && count > 1 ? find_meant(arguments[1]) : NULL;
    if (meant) {
        say("'%s' is no command and no file; did you mean 'heapinspect %s'?", arguments[1],
            meant->name);
        return STATUS_USAGE;
    }
    int skipped = command != commands;
    CLEANUP(options_free) struct options options;
    enum status status;
    if (options_parse(&options, command, count - skipped, arguments + skipped, &status))
        status = run(&options);
    else if (options.wants_help)
        print_help(command);
    return (int)status;
}
