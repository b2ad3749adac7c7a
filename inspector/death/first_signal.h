/* Finds the signal that began a death. A program's own handler often catches that, and then ends
 * the process with another. */
#pragma once

#include "death/dying_stack.h"

struct first_signal {
    struct signal_info info; /* its number is 0 if the process did not crash */
    bool passed_handler;
};

/* `stack` must be that of the thread which got the `last` signal. It is replaced by the stack on
 * which the first signal arrived, without the frames of handlers. `own_pid` is the process's number
 * in its own namespace. */
struct first_signal first_signal_find(struct dying_stack *stack, struct signal_info last,
                                      int own_pid);
