/* The process of `watch` that traces. watch.c has its loop, and the tracer_*.c files its steps. */
#pragma once

#include <signal.h>

#include "service/watch/kin.h"
#include "service/watch/launch.h"
#include "service/watch/watch.h"

struct tracer {
    struct watch watch;
    struct launch launch;
    bool is_parent; /* of the command, which is then waited for and gets our signals */
    VEC(struct ward *) wards;
    struct ward *named; /* by the user; it stays open after its death */
    size_t turn;        /* of the wards, for upkeep */
    struct kin kin;
    u32_vec writers;
    enum outcome outcome;
    sigset_t signals;
    double named_ended; /* when, or 0 */
    bool must_stop;     /* ourselves, for job control */
    bool has_refused;
};

void tracer_block_signals(struct tracer *self, sigset_t *before);
/* False if the user wants the watch to end. */
bool tracer_handle_signal(struct tracer *self, const siginfo_t *info);
void tracer_follow_job_control(struct tracer *self);

void tracer_adopt_kin(struct tracer *self);
/* Returns when the next ward's upkeep is due. */
double tracer_keep_wards(struct tracer *self);
/* Takes the last profile of a ward that is dying or dead. False if none is. */
bool tracer_bury_one(struct tracer *self);
void tracer_reap_others(struct tracer *self);
void tracer_let_go_of_binaries(struct tracer *self);
