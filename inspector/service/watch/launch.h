/* Starts the command of `watch -- CMD`, and stands between it and whoever started us. */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "service/events.h"
#include "service/watch/settings.h"

struct launch {
    int pid;
    int gate, verdict; /* pipes: one lets it exec, and the other tells when it is ready, and whether
                          that worked */
    int failure;
};

/* Returns in the watcher alone. The command waits at the gate, so that it can be traced from its
 * first instruction. It is our child, or else the process that we were, if the watcher steps aside.
 * `mask` is the set of blocked signals that it is to have. */
bool launch_prepare(struct launch *launch, const struct watch_settings *settings,
                    const sigset_t *mask, const struct events *events, struct error *error);
/* Returns once it stands at the gate, and may be traced. */
void launch_await_command(struct launch *launch);
void launch_open_gate(struct launch *launch);
/* 0 once the exec has worked, -1 while it is under way, or else its errno. */
int launch_result(struct launch *launch);

/* Passes on a signal that we received, unless the command got it too. */
void launch_forward(const struct launch *launch, const siginfo_t *info);
