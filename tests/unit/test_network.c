/* Backpropagation below the command. tests/command/test_gradients.py checks its gradients. */
#include "devices.h"
#include "network/network.h"
#include "suite.h"
#include "train/schedule.h"

enum { ROWS = 4, PITCH = 16, UPDATES = 300 };

/* The layers of a stack, taken as a network, end in a sigmoid. */
START_TEST(two_two_one_learns_xor)
{
    hm_backend *backend = NULL;
    assert_ok(hm_reference_open(&backend));
    hm_model *model = NULL;
    assert_ok(hm_model_create(2, 2, &model));
    assert_ok(hm_model_add_layer(model, 1));
    memcpy(model->layers[0].weight, (float[]){.5F, -.4F, -.3F, .6F}, 4 * sizeof(float));
    memcpy(model->layers[1].weight, (float[]){.3F, .2F}, 2 * sizeof(float));
    hm_network network;
    assert_ok(hm_network_create(backend, model, ROWS, true, &network));
    const float inputs[ROWS][PITCH] = {{0, 0, 1}, {0, 1, 1}, {1, 0, 1}, {1, 1, 1}};
    const float targets[ROWS][PITCH] = {{0}, {1}, {1}, {0}};
    backend->ops->write(backend, network.layers[0].inputs.buffer, inputs, sizeof inputs);
    backend->ops->write(backend, network.targets.buffer, targets, sizeof targets);

    hm_options options = hm_default_options();
    options.optimizer = HM_OPTIMIZER_ADAM;
    options.method = HM_METHOD_CD;
    options.updates = UPDATES;
    options.rate = .2;
    options.decay = 0;
    const hm_order order = {.rows = ROWS, .batch = ROWS};
    for (uint64_t update = 0; update < UPDATES; update++)
        hm_network_learn(&network, hm_scheduled_step(&options, order, update), (hm_dropping){0});

    float outputs[ROWS][PITCH];
    const hm_values *top = hm_network_forward(&network, ROWS, 2);
    assert_ok(hm_read(backend, outputs, top->buffer, sizeof outputs));
    for (size_t row = 0; row < ROWS; row++)
        ck_assert_float_eq_tol(outputs[row][0], targets[row][0], .05F);
    hm_network_release(&network);
    hm_model_free(model);
    hm_backend_close(backend);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, two_two_one_learns_xor);
}
