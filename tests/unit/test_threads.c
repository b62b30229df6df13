/* What harmonium.h promises of threads and of fork. test_cpu.c forks in the middle of a training.
 */
#include "devices.h"
#include "fixtures.h"
#include "folder.h"
#include "suite.h"

#include <pthread.h>
#include <sys/wait.h>

enum { THREADS = 4, ROWS = 24, VISIBLE = 20, HIDDEN = 6 };

/* PoCL's compiler replaces a thread's signal stack, and AddressSanitizer would try to unmap it. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "use_sigaltstack=0";
}

typedef struct {
    const hm_data *data;
    const hm_options *options;
    const hm_model *shared;
    pthread_barrier_t *start;
    char name[32];
    hm_model *trained;
    float features[ROWS * HIDDEN];
} job;

static void *work(void *argument)
{
    job *own = argument;
    hm_model *missing = NULL;
    ck_assert_int_eq(hm_model_load(own->name, &missing), HM_ERROR_IO);
    pthread_barrier_wait(own->start);
    assert_error_mentions(own->name);

    hm_trainer *trainer = NULL;
    assert_ok(hm_trainer_create(own->data, own->options, &trainer));
    own->trained = finish_training(trainer);
    hm_trainer_free(trainer);
    hm_engine *engine = NULL;
    assert_ok(hm_engine_create(own->shared, own->options, ROWS, &engine));
    assert_ok(hm_engine_transform(engine, 0, own->data, 0, ROWS, own->features));
    hm_engine_free(engine);
    assert_ok(hm_model_save(own->shared, "model"));
    return NULL;
}

static void run_together(job *jobs, unsigned count)
{
    pthread_t threads[THREADS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, count);
    for (unsigned i = 0; i < count; i++) {
        jobs[i].start = &start;
        snprintf(jobs[i].name, sizeof jobs[i].name, "thread-%u", i);
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &jobs[i]), 0);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&start);
}

/* The threads are the first in their process to ask for OpenCL. */
START_TEST(threads_share_const_handles_and_keep_their_own_errors)
{
    hm_data *data = random_data(ROWS, VISIBLE, 1);
    hm_model *model = random_model(VISIBLE, HIDDEN, 1);
    hm_options options = plain_options(HIDDEN, 8, 30, .1);
    assert_ok(hm_options_set(&options, "device", "reference"));
    job alone = {.data = data, .options = &options, .shared = model};
    job jobs[THREADS] = {alone, alone, alone, alone};
    run_together(&alone, 1);
    assert_ok(hm_options_set(&options, "device", _i ? "opencl" : "cpu"));
    run_together(jobs, THREADS);
    for (int i = 0; i < THREADS; i++) {
        ck_assert(same_model(jobs[i].trained, alone.trained));
        ck_assert_mem_eq(jobs[i].features, alone.features, sizeof alone.features);
        hm_model_free(jobs[i].trained);
    }
    hm_model *saved = NULL;
    assert_ok(hm_model_load("model", &saved));
    hm_model_free(saved);
    hm_model_free(alone.trained);
    hm_model_free(model);
    hm_data_free(data);
}

static void keep_note(const char *note, void *mentions_fork)
{
    *(bool *)mentions_fork |= strstr(note, "fork") != NULL;
}

static void be_the_child(hm_trainer *inherited, const hm_data *data, hm_options options,
                         const hm_model *expected)
{
    alarm(120); /* a call to the driver would hang */
    ck_assert_int_eq(hm_trainer_advance(inherited, 1), HM_ERROR_DEVICE);
    assert_error_mentions("fork");
    hm_trainer_free(inherited);

    hm_trainer *trainer = NULL;
    assert_ok(hm_options_set(&options, "device", "gpu"));
    ck_assert_int_eq(hm_trainer_create(data, &options, &trainer), HM_ERROR_DEVICE);
    assert_error_mentions("fork");

    bool noted = false;
    hm_set_note_callback(keep_note, &noted);
    assert_ok(hm_options_set(&options, "device", "auto"));
    options.updates = 1000000000; /* worth a GPU, and at a constant rate it begins alike */
    assert_ok(hm_trainer_create(data, &options, &trainer));
    ck_assert(noted);
    hm_model *model = NULL;
    assert_ok(hm_trainer_advance(trainer, 1));
    assert_ok(hm_trainer_model(trainer, &model));
    ck_assert(same_model(model, expected));
    _exit(0);
}

START_TEST(a_child_of_a_user_of_opencl_gets_the_cpu_or_an_error)
{
    hm_data *data = random_data(100, 800, 1);
    hm_options options = plain_options(500, 100, 2, .1);
    assert_ok(hm_options_set(&options, "device", "opencl"));
    hm_trainer *trainer = NULL;
    hm_model *model = NULL;
    assert_ok(hm_trainer_create(data, &options, &trainer));
    assert_ok(hm_trainer_advance(trainer, 1));
    assert_ok(hm_trainer_model(trainer, &model));

    const pid_t child = fork();
    if (child == 0)
        be_the_child(trainer, data, options, model);
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    assert_ok(hm_trainer_advance(trainer, 1));
    hm_trainer_free(trainer);
    hm_model_free(model);
    hm_data_free(data);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    tcase_add_loop_test(tests, threads_share_const_handles_and_keep_their_own_errors, 0,
                        has_opencl() ? 2 : 1);
    if (has_opencl())
        tcase_add_test(tests, a_child_of_a_user_of_opencl_gets_the_cpu_or_an_error);
}
