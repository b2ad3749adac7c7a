/* Starts the command of `watch -- CMD`, and passes signals on to it.
 *
 * The command waits before its exec, at a pipe called the gate, so that it can be traced from its
 * first instruction. Call launch_prepare(), launch_await_command(), attach, and then call
 * launch_open_gate(). */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "service/events.h"
#include "service/watch/settings.h"

struct launch {
    int pid;         /* the command's PID */
    int gate;        /* a byte written here lets the command exec */
    int status_pipe; /* gives a byte once the command is at the gate, then an errno if exec fails */
    int failure;     /* that errno, or 0 */
};

/* Forks, and returns only in the watcher. Normally the command is our child. With `steps_aside`,
 * the command is the calling process and the watcher is a detached grandchild. `mask` is the set of
 * blocked signals that the command is to have. The watcher gives up its standard input and output
 * and all inherited descriptors. Returns false, with `error` set, if it cannot fork. */
bool launch_prepare(struct launch *launch, const struct watch_settings *settings,
                    const sigset_t *mask, const struct events *events, struct error *error);

/* Waits until the command stands at the gate, where it may be traced. */
void launch_await_command(struct launch *launch);

/* Lets the command exec. */
void launch_open_gate(struct launch *launch);

/* Returns 0 once the exec has worked, -1 while it is under way, or else its errno. It never waits.
 */
int launch_result(struct launch *launch);

/* Passes on a signal that we received, unless the command got it too, or it came from us or from
 * the command. */
void launch_forward(const struct launch *launch, const siginfo_t *info);
