/* How the tracer handles signals, most of which are meant for the command. */
#include "service/watch/tracer.h"
#include "target/ptrace.h"

void tracer_block_signals(struct tracer *self, sigset_t *before)
{
    static const int our_own[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigfillset(&self->signals);
    sigdelset(&self->signals, thread_timer_signal());
    for (size_t i = 0; i < COUNT_OF(our_own); i++)
        sigdelset(&self->signals, our_own[i]);
    sigprocmask(SIG_SETMASK, &self->signals, before);
}

bool tracer_handle_signal(struct tracer *self, const siginfo_t *info)
{
    int signal = info->si_signo;
    bool is_stop = signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
    if (signal == SIGCHLD && info->si_code > 0)
        return true;
    if (self->is_parent && !self->named->trap.reaped) {
        launch_forward(&self->launch, info);
        self->must_stop = is_stop || (self->must_stop && signal != SIGCONT);
    } else if (is_stop && !self->launch.pid) {
        events_say(self->watch.events, "not suspending, since the target's signals would wait for "
                                       "us; end the watch with Ctrl-C");
    }
    /* If we started a command, no signal ends the watch: it ends when the command does. */
    return self->launch.pid ||
           (signal != SIGINT && signal != SIGTERM && signal != SIGHUP && signal != SIGQUIT);
}

void tracer_follow_job_control(struct tracer *self)
{
    bool is_stop;
    if (!self->must_stop)
        return;
    char state = process_thread_state(&self->named->session.process, self->launch.pid);
    if (state != 'T' && state != 't')
        return;
    /* A ptrace stop that we have not handled yet is not the stop that we are waiting for. */
    if (thread_next_event(&is_stop) && is_stop)
        return;
    self->must_stop = false;
    raise(SIGSTOP);
}
