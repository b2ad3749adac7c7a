#include "service/watch/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "heap/allocator.h"
#include "service/watch/command_files.h"

static void prepare_environment(const struct watch_settings *settings, int first_pid)
{
    /* systemd names the process that its sockets and its watchdog are meant for. */
    static const char *const variables[] = {"LISTEN_PID", "WATCHDOG_PID"};
    AUTO_FREE char *was = text_format("%d", first_pid), *now = text_format("%d", getpid());
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (!value || strcmp(value, was) != 0 || first_pid == getpid())
            continue;
        setenv(variables[i], now, true);
        if (!i)
            unsetenv("LISTEN_PIDFDID");
    }
    if (settings->preload)
        environment_prepend("LD_PRELOAD", settings->preload, ":");
    CLEANUP(command_files_free) elf_file_vec files = {0};
    command_files_find(settings->command, &files);
    for (const struct allocator *const *row = allocators; *row; row++)
        if ((*row)->profiler)
            (*row)->profiler->enable_in_environment(files.at, files.len);
}

/* Discards a pending SIGCHLD from our own short-lived children, which the command must not inherit.
 */
static void drop_child_signal(void)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigtimedwait(&child, NULL, &(struct timespec){0});
}

/* Waits at the gate and then execs the command. Returns only on failure, with the errno. */
static int become_command(const struct watch_settings *settings, const sigset_t *mask, int gate)
{
    /* With --exec, the command runs even if the watcher has failed. */
    if (read(gate, &(char){0}, 1) != 1 && !settings->steps_aside)
        _exit(EXIT_FAILURE);
    drop_child_signal();
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(settings->command[0], settings->command);
    return errno;
}

/* Closes the descriptors that we inherited: a pipe or a socket that the command closes must not
 * stay open in us. Our own descriptors are told apart by FD_CLOEXEC. */
static void close_inherited(void)
{
    DIR *listing = opendir("/proc/self/fd");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
            close(fd);
    }
    if (listing)
        closedir(listing);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
}

/* Forks a grandchild in a new session. Returns 0 in the grandchild, and its PID or -1 in the
 * caller. */
static int fork_detached(void)
{
    int told[2], watcher = -1;
    int between = pipe2(told, O_CLOEXEC) ? -1 : fork();
    if (between < 0)
        return -1;
    if (!between) {
        setsid();
        if ((watcher = fork()))
            _exit(write(told[1], &watcher, sizeof watcher) < 0);
    }
    close(told[1]);
    if (between && read(told[0], &watcher, sizeof watcher) == sizeof watcher)
        waitpid(between, NULL, 0);
    close(told[0]);
    return watcher;
}

bool launch_prepare(struct launch *launch, const struct watch_settings *settings,
                    const sigset_t *mask, const struct events *events, struct error *error)
{
    int gate[2], status_pipe[2], first_pid = getpid(), other;
    if (pipe2(gate, O_CLOEXEC) || pipe2(status_pipe, O_CLOEXEC | O_NONBLOCK) ||
        (other = settings->steps_aside ? fork_detached() : fork()) < 0)
        return fail(error, "cannot start %s: %s; check the limits on processes and files",
                    settings->command[0], strerror(errno));
    /* The command is the parent with --exec, and otherwise the child. */
    if (settings->steps_aside == (other != 0)) {
        close(gate[1]);
        /* Yama lets only ancestors read a process. Neither the snapshotter nor a detached watcher
         * is an ancestor, so the command must allow them. */
        prctl(PR_SET_PTRACER, (long)(other ? other : first_pid));
        prepare_environment(settings, first_pid);
        (void)!write(status_pipe[1], "", 1);
        int failure = become_command(settings, mask, gate[0]);
        events_say(events, "cannot run %s: %s; check its path and its permissions",
                   settings->command[0], strerror(failure));
        (void)!write(status_pipe[1], &failure, sizeof failure);
        _exit(failure == ENOENT ? 127 : 126);
    }
    close(gate[0]);
    close(status_pipe[1]);
    close_inherited();
    *launch = (struct launch){
        .pid = other ? other : first_pid, .gate = gate[1], .status_pipe = status_pipe[0]};
    return true;
}

void launch_await_command(struct launch *launch)
{
    poll(&(struct pollfd){launch->status_pipe, POLLIN, 0}, 1, -1);
    (void)!read(launch->status_pipe, &(char){0}, 1);
}

void launch_open_gate(struct launch *launch)
{
    (void)!write(launch->gate, "", 1);
    close_indirect(&launch->gate);
}

int launch_result(struct launch *launch)
{
    if (launch->status_pipe >= 0 &&
        read(launch->status_pipe, &launch->failure, sizeof launch->failure) < 0)
        return -1;
    close_indirect(&launch->status_pipe);
    return launch->failure;
}

void launch_forward(const struct launch *launch, const siginfo_t *info)
{
    /* A terminal signals its whole foreground group, but on a hang-up only the session's leader. */
    bool got_it_too = info->si_code == SI_KERNEL && getpgid(launch->pid) == getpgrp() &&
                      !(info->si_signo == SIGHUP && getsid(0) == getpid());
    bool is_our_own =
        info->si_code <= 0 && (info->si_pid == getpid() || info->si_pid == launch->pid);
    if (got_it_too || is_our_own)
        return;
    if (info->si_code == SI_QUEUE)
        sigqueue(launch->pid, info->si_signo, info->si_value);
    else
        kill(launch->pid, info->si_signo);
}
