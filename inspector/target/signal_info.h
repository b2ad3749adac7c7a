/* What the kernel records about a signal. */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"

/* The bytes of a siginfo_t that are read. They lie alike on x86-64 and aarch64. */
enum { SIGNAL_INFO_BYTES = 24 };

struct signal_info {
    int number;       /* 0 if nothing is known */
    int code;         /* si_code */
    uint64_t address; /* for a fault, the address that the kernel gives */
    int sender;       /* for a signal that a process sent; 0 if that is outside the namespace */
};

/* Parses a siginfo_t. The result is all zeros if the bytes cannot be one. */
struct signal_info signal_info_parse(struct bytes bytes);

/* Whether an instruction of the thread caused the signal. */
bool signal_is_fault(struct signal_info info);
/* Whether a process sent the signal, by kill() or the like. */
bool signal_was_sent(struct signal_info info);
/* Whether the signal's default action is to dump core. */
bool signal_dumps_core(int number);
/* Whether programs ignore the signal as a rule, so that only tracing lets it interrupt them. */
bool signal_is_usually_ignored(int number);
