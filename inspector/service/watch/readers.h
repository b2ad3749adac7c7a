/* Whoever lets go of an address space last frees it. Were that the scout, in the middle of a read,
 * a killed process would be gone with its memory still charged, and the kernel would kill another.
 * So our readers are stopped while a killed process leaves. */
#pragma once

#include "service/watch/ward.h"

/* Tells them to stop. */
void readers_hold(struct watch *watch);
/* Waits briefly until they have. They then stay so for long enough to let a process go. */
void readers_await(struct watch *watch);
/* Lets them go on if that time is over. Returns when to ask again. */
double readers_resume(struct watch *watch);
