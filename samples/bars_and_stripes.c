/* Teaches an RBM the 4x4 images that consist of whole rows or of whole columns, and shows how its
 * free energy comes to tell them from the same images with one pixel wrong.
 *
 * Writes images.csv, flawed.csv and bars.safetensors in the current folder. */
#include <harmonium.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 4, PIXELS = SIDE * SIDE, PATTERNS = 1 << SIDE, REPORTS = 5 };

static void check(hm_status status)
{
    if (status != HM_OK) {
        fprintf(stderr, "%s\n", hm_last_error());
        exit(EXIT_FAILURE);
    }
}

static hm_data *make_images(const char *path, bool flawed, const hm_options *options)
{
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    for (int image = 0; image < 2 * PATTERNS; image++)
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            const int line = image < PATTERNS ? pixel / SIDE : pixel % SIDE;
            const int on = (image >> line & 1) ^ (flawed && pixel == image % PIXELS);
            fprintf(file, "%d%c", on, pixel + 1 < PIXELS ? ',' : '\n');
        }
    fclose(file);
    hm_data *data = NULL;
    check(hm_data_read(path, options, NULL, &data));
    return data;
}

int main(void)
{
    hm_options *options = NULL;
    check(hm_options_create(&options));
    check(hm_options_set(options, "hidden", "16"));
    check(hm_options_set(options, "batch", "32"));
    check(hm_options_set(options, "updates", "5000"));
    check(hm_options_set(options, "k", "5"));
    check(hm_options_set(options, "rate", "0.1"));
    hm_data *images = make_images("images.csv", false, options);
    hm_data *flawed = make_images("flawed.csv", true, options);

    hm_trainer *trainer = NULL;
    check(hm_trainer_create(images, options, &trainer));
    printf("Training on %s\n", hm_trainer_device(trainer));
    for (uint64_t report = 0; report <= REPORTS; report++) {
        const uint64_t goal = hm_trainer_updates_total(trainer) * report / REPORTS;
        while (hm_trainer_updates_done(trainer) < goal)
            check(hm_trainer_advance(trainer, goal - hm_trainer_updates_done(trainer)));
        double right = 0;
        double wrong = 0;
        check(hm_trainer_free_energy(trainer, images, SIZE_MAX, &right));
        check(hm_trainer_free_energy(trainer, flawed, SIZE_MAX, &wrong));
        printf("After %4" PRIu64 " updates, a wrong pixel costs %.2f nats\n", goal, wrong - right);
    }

    hm_model *model = NULL;
    check(hm_trainer_model(trainer, &model));
    check(hm_model_save(model, "bars.safetensors"));

    hm_model_free(model);
    hm_trainer_free(trainer);
    hm_data_free(flawed);
    hm_data_free(images);
    hm_options_free(options);
    return EXIT_SUCCESS;
}
