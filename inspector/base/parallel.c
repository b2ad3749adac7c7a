#include "base/parallel.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/clock.h"

enum { STACK_BYTES = 8 << 20 };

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

size_t parallel_workers(size_t count)
{
    cpu_set_t allowed;
    if (count < 2 || sched_getaffinity(0, sizeof allowed, &allowed))
        return 1;
    size_t processors = (size_t)CPU_COUNT(&allowed);
    return MIN(MIN(count, processors), MAX_WORKERS);
}

void parallel_for(size_t count, void (*job)(void *context, size_t index, size_t worker),
                  void *context)
{
    struct queue queue = {.job = job, .context = context, .count = count};
    pthread_t threads[MAX_WORKERS];
    size_t started = 0, helpers = parallel_workers(count) - 1;
    while (started < helpers && !thread_start(&threads[started], work, &queue))
        started++;
    work(&queue);
    while (started)
        pthread_join(threads[--started], NULL);
}

bool semaphore_wait_for(sem_t *semaphore, double seconds)
{
    struct timespec until = seconds_timespec((double)clock_nanos(CLOCK_REALTIME) / 1e9 + seconds);
    return !sem_timedwait(semaphore, &until);
}
