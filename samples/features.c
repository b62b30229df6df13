/* Trains a model, saves it, loads it again, and prints the features of the data's first row.
 * Usage: features DATA MODEL */
#include <harmonium.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    hm_options *options = NULL;
    hm_data *data = NULL;
    hm_trainer *trainer = NULL;
    hm_model *trained = NULL;
    hm_model *loaded = NULL;
    hm_engine *engine = NULL;
    float features[16];

    /* HM_OK is 0, so the first failure ends each chain of calls. */
    bool failed =
        argc != 3 || hm_options_create(&options) || hm_options_set(options, "hidden", "16") ||
        hm_data_read(argv[1], options, NULL, &data) || hm_trainer_create(data, options, &trainer);
    while (!failed && hm_trainer_updates_done(trainer) < hm_trainer_updates_total(trainer))
        failed = hm_trainer_advance(trainer, UINT64_MAX);
    failed = failed || hm_trainer_model(trainer, &trained) || hm_model_save(trained, argv[2]) ||
             hm_model_load(argv[2], &loaded) || hm_engine_create(loaded, options, 1, &engine) ||
             hm_engine_transform(engine, 0, data, 0, 1, features);
    for (size_t unit = 0; !failed && unit < hm_model_hidden(loaded, 0); unit++)
        printf("%f\n", features[unit]);
    if (failed)
        fprintf(stderr, "%s\n", argc == 3 ? hm_last_error() : "Usage: features DATA MODEL");

    hm_engine_free(engine);
    hm_model_free(loaded);
    hm_model_free(trained);
    hm_trainer_free(trainer);
    hm_data_free(data);
    hm_options_free(options);
    return failed;
}
