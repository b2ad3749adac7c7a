#include "base/parallel.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"

/* The stacks of the helpers take at most one part in STACKS_SHARE of a resource limit. */
enum { STACK_BYTES = 8 << 20, STACKS_SHARE = 8 };

struct queue {
    void (*job)(void *context, size_t index, size_t worker);
    void *context;
    size_t count;
    atomic_size_t next_job, next_worker;
};

static void *work(void *argument)
{
    struct queue *queue = argument;
    size_t worker = queue->next_worker++;
    for (size_t index; (index = queue->next_job++) < queue->count;)
        queue->job(queue->context, index, worker);
    return NULL;
}

/* Moves a new thread off our processor, and then lets it run anywhere again. The kernel may
 * otherwise leave it waiting behind its creator for milliseconds, while another processor is
 * idle. */
static void send_elsewhere(pthread_t thread)
{
    cpu_set_t allowed, others;
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2)
        return;
    others = allowed;
    CPU_CLR((size_t)here, &others);
    if (!pthread_setaffinity_np(thread, sizeof others, &others))
        pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (!failure)
        send_elsewhere(*thread);
    return failure;
}

size_t processor_count(void)
{
    cpu_set_t allowed;
    struct rlimit data = {RLIM_INFINITY, RLIM_INFINITY}, space = data;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return 1;
    getrlimit(RLIMIT_DATA, &data);
    getrlimit(RLIMIT_AS, &space);
    uint64_t helpers = MIN(data.rlim_cur, space.rlim_cur) / (STACKS_SHARE * STACK_BYTES);
    return MIN((size_t)CPU_COUNT(&allowed), 1 + helpers);
}

size_t parallel_workers(size_t count)
{
    size_t processors = count < 2 ? 1 : processor_count();
    return MAX(MIN(MIN(count, processors), MAX_WORKERS), 1);
}

void parallel_for_on(size_t workers, size_t count,
                     void (*job)(void *context, size_t index, size_t worker), void *context)
{
    struct queue queue = {.job = job, .context = context, .count = count};
    pthread_t threads[CPU_SETSIZE];
    size_t started = 0;
    while (started + 1 < MIN(MIN(workers, count), COUNT_OF(threads)) &&
           !thread_start(&threads[started], work, &queue))
        started++;
    work(&queue);
    while (started)
        pthread_join(threads[--started], NULL);
}

void parallel_for(size_t count, void (*job)(void *context, size_t index, size_t worker),
                  void *context)
{
    parallel_for_on(parallel_workers(count), count, job, context);
}

bool semaphore_wait_for(sem_t *semaphore, double seconds)
{
    struct timespec until = seconds_timespec((double)clock_nanos(CLOCK_REALTIME) / 1e9 + seconds);
    return !sem_timedwait(semaphore, &until);
}
