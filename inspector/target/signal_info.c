#include "target/signal_info.h"

#include <signal.h>

enum { MAX_SIGNAL = 64 };

struct signal_info signal_info_parse(struct bytes bytes)
{
    struct cursor cursor = cursor_at(bytes, 0);
    int number = (int)(uint32_t)cursor_uint(&cursor, 4);
    uint64_t error = cursor_uint(&cursor, 4);
    int code = (int)(uint32_t)cursor_uint(&cursor, 8);
    uint64_t first_field = cursor_uint(&cursor, 8);
    if (cursor.overrun || number < 1 || number > MAX_SIGNAL || (error && number != SIGSYS) ||
        code < SI_TKILL || code > SI_KERNEL)
        return (struct signal_info){0};
    struct signal_info info = {.number = number, .code = code};
    if (signal_is_fault(info))
        info.address = first_field;
    else if (signal_was_sent(info))
        info.sender = (int)(first_field & INT32_MAX);
    return info;
}

bool signal_is_fault(struct signal_info info)
{
    return info.code > 0 && (info.number == SIGSEGV || info.number == SIGBUS ||
                             info.number == SIGILL || info.number == SIGFPE);
}

bool signal_was_sent(struct signal_info info)
{
    return info.number && (info.code == SI_USER || info.code == SI_QUEUE || info.code == SI_TKILL);
}

bool signal_dumps_core(int number)
{
    return number == SIGQUIT || number == SIGILL || number == SIGTRAP || number == SIGABRT ||
           number == SIGBUS || number == SIGFPE || number == SIGSEGV || number == SIGXCPU ||
           number == SIGXFSZ || number == SIGSYS;
}

bool signal_is_usually_ignored(int number)
{
    return number == SIGCHLD || number == SIGWINCH || number == SIGURG || number == SIGPIPE;
}
