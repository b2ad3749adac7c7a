#include "service/watch/pressure.h"

#include "base/available_memory.h"
#include "base/clock.h"

#define CHECK_SECONDS 0.1
/* These are percentages of the limit. A process stays near until the use falls below HIGH, so that
 * it does not waver. One with less than MIN_SHARE is not likely to be the kernel's victim. */
enum { HIGH = 70, NEAR = 80, MIN_SHARE = 5 };
/* A process that has less than this is not worth reading its cgroup for. */
enum { MIN_RESIDENT = 2 << 20 };

bool pressure_update(struct pressure *pressure, const struct process *process)
{
    double now = clock_seconds();
    if (now < pressure->next_check)
        return false;
    pressure->resident = process_resident(process);
    uint64_t written = process_written_bytes(process);
    struct room room = written >= MIN_RESIDENT ? available_memory_of_process(process->folder)
                                               : (struct room){UINT64_MAX, UINT64_MAX};
    uint64_t unit = room.limit / 100, used = room.limit - MIN(room.left, room.limit);
    bool is_large = written >= MIN_SHARE * unit;
    pressure->limit = room.limit;
    pressure->is_swapped = written > pressure->resident + written / 100 * MIN_SHARE;
    pressure->is_high = is_large && used >= HIGH * unit;
    pressure->is_near = pressure->is_high && (pressure->is_near || used >= NEAR * unit);
    pressure->next_check = now + (is_large ? 1 : 5) * CHECK_SECONDS;
    return true;
}
