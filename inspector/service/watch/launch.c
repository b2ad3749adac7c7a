#include "service/watch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>

#include "base/text.h"
#include "heap/allocator.h"

static _Noreturn void become_command(const struct watch_settings *settings, const sigset_t *mask,
                                     int gate, int verdict)
{
    allocator_with_profiler()->profiler->enable_in_environment();
    if (settings->preload)
        environment_prepend("LD_PRELOAD", settings->preload, ":");
    /* Under Yama, the process that takes the snapshots is only a sibling. */
    prctl(PR_SET_PTRACER, (long)getppid());
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(settings->command[0], settings->command);
    int failure = errno;
    (void)!write(verdict, &failure, sizeof failure);
    _exit(failure == ENOENT ? 127 : 126);
}

bool launch_prepare(struct launch *launch, const struct watch_settings *settings,
                    const sigset_t *mask, struct error *error)
{
    int gate[2], verdict[2];
    if (pipe2(gate, O_CLOEXEC) || pipe2(verdict, O_CLOEXEC | O_NONBLOCK) ||
        (launch->pid = fork()) < 0)
        return fail(error, "cannot start %s: %s; check the limits on processes and files",
                    settings->command[0], strerror(errno));
    if (!launch->pid) {
        close(gate[1]);
        become_command(settings, mask, gate[0], verdict[1]);
    }
    close(gate[0]);
    close(verdict[1]);
    launch->gate = gate[1];
    launch->verdict = verdict[0];
    return true;
}

void launch_open_gate(struct launch *launch)
{
    (void)!write(launch->gate, "", 1);
    close_indirect(&launch->gate);
}

int launch_result(struct launch *launch)
{
    if (launch->verdict >= 0 && read(launch->verdict, &launch->failure, sizeof launch->failure) < 0)
        return -1;
    close_indirect(&launch->verdict);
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
