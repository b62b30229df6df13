#include "base/pool.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/platform.h"
#include "base/sizes.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* Long enough to bridge the gap between two operations, and far shorter than a time slice. */
static const double SPIN_SECONDS = 2e-4;
static const double YIELD_SECONDS = 2e-5;

enum { SPINS_PER_LOOK = 64, CACHE_GAP = 128 };

typedef struct {
    char gap[CACHE_GAP];
    _Atomic uint64_t tasks; /* those not begun: the end in the high half, the first in the low */
    atomic_bool asleep;
    hm_semaphore alarm;
    pthread_t thread;
    hm_pool *pool;
} member;

struct hm_pool {
    uint32_t room, size, started;
    pid_t process; /* that has the threads */
    atomic_bool closing;
    char gap[CACHE_GAP];

    /* Only a thread that holds a task may read `task` and `context`. */
    hm_task *task;
    void *context;
    _Atomic uint32_t engaged, unfinished;
    member members[];
};

/* ---- Waiting ---- */

static bool has_tasks(uint64_t tasks)
{
    return (uint32_t)tasks < tasks >> 32;
}

static bool is_needed(member *self)
{
    return has_tasks(self->tasks) || self->pool->closing;
}

static bool all_finished(member *self)
{
    return self->pool->unfinished == 0;
}

static void relax(void)
{
#if defined __x86_64__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("isb");
#endif
}

/* A helper soon offers its core to others. On a busy machine it then loses the core while it holds
 * no task, rather than later in the middle of one. */
static bool spin_until(bool (*ready)(member *), member *self)
{
    const double start = hm_seconds();
    for (;;) {
        for (int spin = 0; spin < SPINS_PER_LOOK; spin++) {
            if (ready(self))
                return true;
            relax();
        }
        const double waited = hm_seconds() - start;
        if (waited > SPIN_SECONDS)
            return ready(self);
        if (waited > YIELD_SECONDS && self != self->pool->members)
            sched_yield();
    }
}

/* A stale alarm or a signal only sends it round the loop again. */
static void wait_until(bool (*ready)(member *), member *self)
{
    while (!ready(self) && !spin_until(ready, self)) {
        self->asleep = true;
        if (!ready(self))
            hm_semaphore_wait(&self->alarm);
        self->asleep = false;
    }
}

static void wake(member *sleeper)
{
    if (sleeper->asleep && atomic_exchange(&sleeper->asleep, false))
        hm_semaphore_post(&sleeper->alarm);
}

/* ---- Working ---- */

/* An owner takes its first task and a helper the last, so each keeps to neighbouring tasks. */
static bool take(member *from, bool own, uint32_t *task)
{
    uint64_t tasks = from->tasks;
    while (has_tasks(tasks)) {
        const uint64_t rest = own ? tasks + 1 : tasks - (UINT64_C(1) << 32);
        if (atomic_compare_exchange_weak(&from->tasks, &tasks, rest)) {
            *task = (uint32_t)(own ? tasks : rest >> 32);
            return true;
        }
    }
    return false;
}

static void work(member *self)
{
    hm_pool *pool = self->pool;
    const uint32_t thread = (uint32_t)(self - pool->members);
    const uint32_t engaged = pool->engaged;
    for (uint32_t i = 0; i < engaged; i++) {
        member *from = i ? &pool->members[(thread + i) % engaged] : self;
        uint32_t done = 0;
        for (uint32_t task = 0; take(from, from == self, &task); done++)
            pool->task(pool->context, task, thread);
        if (done && atomic_fetch_sub(&pool->unfinished, done) == done)
            wake(&pool->members[0]);
    }
}

static void *serve(void *argument)
{
    member *self = argument;
    while (!self->pool->closing) {
        work(self);
        wait_until(is_needed, self);
    }
    return NULL;
}

/* Signals are for the program's own threads. If the system refuses a thread, the rest do without.
 */
static void start_threads(hm_pool *pool, uint32_t threads)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; pool->started < threads; pool->started++) {
        member *next = &pool->members[pool->started];
        if (getpid() != pool->process || pthread_create(&next->thread, NULL, serve, next) != 0) {
            pool->size = pool->started;
            break;
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void hm_pool_run(hm_pool *pool, uint32_t threads, uint32_t count, hm_task *task, void *context)
{
    threads = hm_smaller(hm_smaller(threads, count), pool->size);
    if (threads <= 1) {
        for (uint32_t i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    if (threads > pool->started)
        start_threads(pool, threads);
    pool->task = task;
    pool->context = context;
    atomic_store_explicit(&pool->engaged, threads, memory_order_relaxed);
    atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
    for (uint64_t i = 0; i < threads; i++)
        atomic_store_explicit(&pool->members[i].tasks,
                              count * (i + 1) / threads << 32 | count * i / threads,
                              memory_order_release);
    /* A thread that falls asleep just now misses this call, and the next one wakes it. */
    for (uint32_t i = 1; i < threads; i++)
        wake(&pool->members[i]);
    work(&pool->members[0]);
    wait_until(all_finished, &pool->members[0]);
}

hm_status hm_pool_create(uint32_t threads, hm_pool **pool)
{
    *pool = hm_allocate(1, sizeof **pool + threads * sizeof(member), "the threads");
    if (!*pool)
        return HM_ERROR_MEMORY;
    (*pool)->room = (*pool)->size = threads;
    (*pool)->started = 1;
    (*pool)->process = getpid();
    for (uint32_t i = 0; i < threads; i++) {
        (*pool)->members[i].pool = *pool;
        hm_semaphore_create(&(*pool)->members[i].alarm);
    }
    return HM_OK;
}

void hm_pool_free(hm_pool *pool)
{
    if (pool && getpid() == pool->process) {
        pool->closing = true;
        for (uint32_t i = 1; i < pool->started; i++)
            wake(&pool->members[i]);
        for (uint32_t i = 1; i < pool->started; i++)
            pthread_join(pool->members[i].thread, NULL);
        for (uint32_t i = 0; i < pool->room; i++)
            hm_semaphore_release(&pool->members[i].alarm);
    }
    free(pool);
}
