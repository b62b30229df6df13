#include "base/finetuning.h"

#include "base/error.h"

#include <string.h>

static const hm_option_info table[] = {
    {"epochs", "N", NULL, "passes over the data; if not given, about 50", HM_OPTIONS_TRAINING},
    {"updates", "N", NULL, "batches to train on, in place of a number of epochs",
     HM_OPTIONS_TRAINING},
    {"batch", "N", "100", "rows in each update", HM_OPTIONS_TRAINING},
    {"optimizer", "sgd|adam", "adam", "plain steps, or steps scaled for each weight",
     HM_OPTIONS_TRAINING},
    {"rate", "X", NULL, "learning rate; if not given, 0.001 (adam) or 0.1 (sgd)",
     HM_OPTIONS_TRAINING},
    {"schedule", "constant|linear|cosine", "linear", "how the rate falls over the run",
     HM_OPTIONS_TRAINING},
    {"momentum", "X", "0.9", "share of the velocity that an update keeps", HM_OPTIONS_TRAINING},
    {"decay", "X", "0", "L2 penalty on the weights", HM_OPTIONS_TRAINING},
    {"seed", "N", "0", "seed of all random numbers", HM_OPTIONS_TRAINING},
};

const hm_option_info *hm_finetuning_option_at(size_t index)
{
    return index < sizeof table / sizeof *table ? &table[index] : NULL;
}

bool hm_shapes_finetuning(const char *name)
{
    for (size_t i = 0; hm_finetuning_option_at(i); i++)
        if (strcmp(table[i].name, name) == 0)
            return true;
    return false;
}

hm_status hm_refuse_finetuning_options(const hm_options *given)
{
    for (size_t i = 0; hm_option_at(i); i++)
        if (hm_option_at(i)->group == HM_OPTIONS_FINETUNING && given->given >> i & 1)
            return HM_FAIL(HM_ERROR_USAGE, "--%s is for fine-tuning, not for RBMs; leave it out",
                           hm_option_at(i)->name);
    return HM_OK;
}

hm_status hm_check_finetuning_options(const hm_options *given)
{
    for (size_t i = 0; hm_option_at(i); i++) {
        const hm_option_info *option = hm_option_at(i);
        if (option->group != HM_OPTIONS_TRAINING || !(given->given >> i & 1))
            continue;
        if (!hm_shapes_finetuning(option->name))
            return HM_FAIL(HM_ERROR_USAGE, "--%s is for RBMs, not for fine-tuning; leave it out",
                           option->name);
        char value[HM_OPTION_TEXT_SIZE];
        HM_TRY(hm_options_get(given, option->name, value, sizeof value));
        if (strchr(value, ','))
            return HM_FAIL(HM_ERROR_USAGE,
                           "fine-tuning trains all layers together; give --%s one value, not %s",
                           option->name, value);
    }
    return HM_OK;
}

hm_options hm_finetuning_options(const hm_options *given)
{
    hm_options options = *given;
    for (size_t i = 0; hm_finetuning_option_at(i); i++)
        if (table[i].default_value && !hm_is_given(given, table[i].name))
            hm_options_set(&options, table[i].name, table[i].default_value);
    options.finetuned = true;
    options.method = HM_METHOD_CD; /* there are no chains beside the rows */
    options.centering = false;
    return options;
}
