/* The option table. Validation, defaults, the command line, help and a model's metadata all come
 * from it, so a new option is a row here and a field in options.h. */
#include "base/options.h"

#include "base/error.h"
#include "base/finetuning.h"
#include "base/lists.h"
#include "base/spelling.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum { COUNT, LONG_COUNT, REAL, SWITCH, WORD, OPTIONAL_WORD, TEXT, DEVICE } option_type;

typedef struct {
    hm_option_info info;
    option_type type;
    size_t offset;        /* of its field in hm_options */
    uint64_t least, most; /* of a count; one below `least` is not in effect */
    double low, high;     /* of a real; NAN is not in effect */
} option;

#define FIELD(field_type, field) .type = (field_type), .offset = offsetof(hm_options, field)

static const option table[] = {
    {{"hidden", "N[,N...]", "256", "hidden units, for each layer of a stack", HM_OPTIONS_TRAINING},
     FIELD(COUNT, hidden),
     .least = 1,
     .most = HM_MAX_UNITS},
    {{"epochs", "N", NULL, "passes over the data; if not given, 200, or fewer if large",
      HM_OPTIONS_TRAINING},
     FIELD(COUNT, epochs),
     .least = 1,
     .most = 1000000000},
    {{"updates", "N", NULL, "batches to train on, in place of a number of epochs",
      HM_OPTIONS_TRAINING},
     FIELD(LONG_COUNT, updates),
     .least = 1,
     .most = INT64_MAX},
    {{"batch", "N", "100", "rows in each update", HM_OPTIONS_TRAINING},
     FIELD(COUNT, batch),
     .least = 1,
     .most = HM_MAX_CHAINS},
    {{"method", "cd|pcd|pt", "pcd", "chains restart (cd), persist (pcd) or are tempered (pt)",
      HM_OPTIONS_TRAINING},
     FIELD(WORD, method)},
    {{"k", "N", NULL, "Gibbs steps in each update; if not given, 1 to 5 by size",
      HM_OPTIONS_TRAINING},
     FIELD(COUNT, k),
     .least = 1,
     .most = 1000000},
    {{"chains", "N", NULL, "chains of pcd or pt; if not given, as many as --batch",
      HM_OPTIONS_TRAINING},
     FIELD(COUNT, chains),
     .least = 1,
     .most = HM_MAX_CHAINS},
    {{"temperatures", "N", NULL, "replicas of each chain in parallel tempering",
      HM_OPTIONS_TRAINING},
     FIELD(COUNT, temperatures),
     .least = 2,
     .most = 1024},
    {{"optimizer", "sgd|adam", "sgd", "plain steps, or steps scaled for each weight",
      HM_OPTIONS_TRAINING},
     FIELD(WORD, optimizer)},
    {{"rate", "X", NULL, "learning rate at the start; if not given, from the data",
      HM_OPTIONS_TRAINING},
     FIELD(REAL, rate),
     .high = 100},
    {{"schedule", "constant|linear|cosine", "linear", "how the rate falls over the run",
      HM_OPTIONS_TRAINING},
     FIELD(WORD, schedule)},
    {{"momentum", "X", "0.9", "share of the velocity that an update keeps", HM_OPTIONS_TRAINING},
     FIELD(REAL, momentum),
     .high = 0.9999},
    {{"decay", "X", "0.0001", "L2 penalty on the weights", HM_OPTIONS_TRAINING},
     FIELD(REAL, decay),
     .high = 1},
    {{"sparsity", "X", NULL, "target for each hidden unit's mean probability", HM_OPTIONS_TRAINING},
     FIELD(REAL, sparsity),
     .high = 1},
    {{"sparsity-rate", "X", NULL, "how fast the biases seek --sparsity; if not given, 1",
      HM_OPTIONS_TRAINING},
     FIELD(REAL, sparsity_rate),
     .high = 8},
    {{"centering", NULL, "true", "subtract each unit's mean in the gradient", HM_OPTIONS_TRAINING},
     FIELD(SWITCH, centering)},
    {{"seed", "N", "0", "seed of all random numbers", HM_OPTIONS_TRAINING},
     FIELD(LONG_COUNT, seed),
     .most = UINT64_MAX},

    {{"visible", "binary|gaussian|categorical", NULL,
      "0 to 1, real numbers or names; if not given, binary", HM_OPTIONS_DATA},
     FIELD(OPTIONAL_WORD, visible)},
    {{"scale", "X", NULL, "divide every value by X", HM_OPTIONS_DATA},
     FIELD(REAL, scale),
     .low = 1e-300,
     .high = 1e300},
    {{"threshold", "X", NULL, "read values above X as 1, and the rest as 0", HM_OPTIONS_DATA},
     FIELD(REAL, threshold),
     .low = -1e300,
     .high = 1e300},
    {{"label-column", "C", NULL, "the column of labels, by name or by number from 1",
      HM_OPTIONS_DATA},
     FIELD(TEXT, label_column)},
    {{"drop-columns", "C,...", NULL, "columns to leave out: names, numbers, or ranges as 3-5",
      HM_OPTIONS_DATA},
     FIELD(TEXT, drop_columns)},
    {{"missing", "refuse|drop", NULL, "drop leaves out the rows that have a missing cell",
      HM_OPTIONS_DATA},
     FIELD(OPTIONAL_WORD, missing)},
    {{"format", "idx|npy|npz|mtx|arff|fasta|libsvm|fimi|text|csv", NULL,
      "if not given, told from the content", HM_OPTIONS_DATA},
     FIELD(OPTIONAL_WORD, format)},

    {{"dropout", "X", "0", "share of the hidden units that each row does without",
      HM_OPTIONS_FINETUNING},
     FIELD(REAL, dropout),
     .high = .9},
    {{"input-dropout", "X", "0", "the same for the visible units", HM_OPTIONS_FINETUNING},
     FIELD(REAL, input_dropout),
     .high = .9},
    {{"from-scratch", NULL, "false", "keep only the model's shape, not its weights",
      HM_OPTIONS_FINETUNING},
     FIELD(SWITCH, from_scratch)},

    {{"steps", "N", "1000", "Gibbs steps of each chain", HM_OPTIONS_USING},
     FIELD(COUNT, steps),
     .least = 1,
     .most = 4000000}, /* the probability bytes that filling adds up fit 32 bits */
    {{"estimator", "auto|exact|ais", "auto", "how log Z is found", HM_OPTIONS_USING},
     FIELD(WORD, estimator)},
    {{"ais-steps", "N", "20000", "temperatures that each AIS run passes", HM_OPTIONS_USING},
     FIELD(COUNT, ais_steps),
     .least = 1,
     .most = 1000000000},
    {{"ais-runs", "N", "256", "AIS runs in each direction", HM_OPTIONS_USING},
     FIELD(COUNT, ais_runs),
     .least = 16,
     .most = HM_MAX_CHAINS},

    {{"device", "auto|reference|cpu|gpu|opencl[:N]", "auto", "where to run", HM_OPTIONS_DEVICE},
     FIELD(DEVICE, device)},
    {{"kernel", "auto|reduce|tiled|tensor", "auto", "family of OpenCL kernels", HM_OPTIONS_DEVICE},
     FIELD(WORD, kernel)},
    {{"threads", "N", NULL, "threads on the CPU; if not given, one for each core",
      HM_OPTIONS_DEVICE},
     FIELD(COUNT, threads),
     .least = 1,
     .most = HM_MAX_THREADS},
};

enum { OPTION_COUNT = sizeof table / sizeof *table };

_Static_assert((int)OPTION_COUNT <= HM_MAX_OPTIONS, "hm_options.given has a bit for each option");
_Static_assert(sizeof(hm_method) == sizeof(unsigned), "a word's index is stored as unsigned");

/* ---- Text to values ---- */

static bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count)
{
    if (!*text || text[strspn(text, "0123456789")])
        return false;
    errno = 0;
    *count = strtoull(text, NULL, 10);
    return errno == 0 && *count >= least && *count <= most;
}

/* Numbers have a decimal point, whichever locale the calling program has chosen. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void leave_c_locale(locale_t callers)
{
    freelocale(uselocale(callers));
}

static bool parse_real(const char *text, double low, double high, double *real)
{
    char *end = NULL;
    locale_t callers = enter_c_locale();
    *real = strtod(text, &end) + 0.; /* -0 becomes 0 */
    leave_c_locale(callers);
    return end != text && !*end && *real >= low && *real <= high;
}

/* Copies a hint's word: of "auto|opencl[:N]", word 1 is "opencl". False after the last. */
static bool word_at(const char *hint, unsigned index, char word[HM_WORD_SIZE])
{
    for (; index > 0; index--) {
        hint = strchr(hint, '|');
        if (!hint)
            return false;
        hint++;
    }
    snprintf(word, HM_WORD_SIZE, "%.*s", (int)strcspn(hint, "|["), hint);
    return true;
}

static hm_status parse_word(const char *name, const char *hint, const char *text, unsigned *index)
{
    hm_spelling spelling = {.typed = text};
    char word[HM_WORD_SIZE];
    for (unsigned i = 0; word_at(hint, i, word); i++) {
        if (strcmp(text, word) == 0) {
            *index = i;
            return HM_OK;
        }
        hm_consider(&spelling, "", word);
    }
    return HM_FAIL(HM_ERROR_USAGE, "--%s takes %s, not '%s'%s", name, hint, text,
                   spelling.suggestion);
}

static hm_status parse_device(const hm_option_info *info, const char *text,
                              hm_device_choice *device)
{
    static const char numbered[] = "opencl:";
    uint64_t index = 0;
    if (strncmp(text, numbered, strlen(numbered)) == 0 &&
        parse_count(text + strlen(numbered), 0, INT_MAX, &index)) {
        *device = (hm_device_choice){HM_DEVICE_OPENCL, (int)index};
        return HM_OK;
    }
    unsigned kind = 0;
    HM_TRY(parse_word(info->name, info->hint, text, &kind));
    *device = (hm_device_choice){kind, -1};
    return HM_OK;
}

/* NULL takes an option without a default out of effect. */
static hm_status parse(const option *row, const char *text, hm_options *options)
{
    const char *name = row->info.name;
    void *field = (char *)options + row->offset;
    uint64_t count = 0;
    double real = NAN;
    unsigned index = 0;
    switch (row->type) {
    case COUNT:
    case LONG_COUNT:
        if (text && !parse_count(text, row->least, row->most, &count))
            return HM_FAIL(HM_ERROR_USAGE,
                           "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                           name, row->least, row->most, text);
        if (row->type == COUNT)
            *(uint32_t *)field = (uint32_t)count;
        else
            *(uint64_t *)field = count;
        break;
    case REAL:
        if (text && !parse_real(text, row->low, row->high, &real)) {
            locale_t callers = enter_c_locale();
            hm_set_error("--%s takes a number from %g to %g, not '%s'", name, row->low, row->high,
                         text);
            leave_c_locale(callers);
            return HM_ERROR_USAGE;
        }
        *(double *)field = real;
        break;
    case SWITCH:
        HM_TRY(parse_word(name, "false|true", text, &index));
        *(bool *)field = index;
        break;
    case WORD:
        return parse_word(name, row->info.hint, text, field);
    case OPTIONAL_WORD:
        if (text)
            HM_TRY(parse_word(name, row->info.hint, text, &index));
        *(unsigned *)field = text ? index + 1 : 0;
        break;
    case TEXT:
        if (snprintf(field, HM_OPTION_TEXT_SIZE, "%s", text ? text : "") >= HM_OPTION_TEXT_SIZE)
            return HM_FAIL(HM_ERROR_USAGE, "--%s takes at most %d bytes; give columns by number",
                           name, HM_OPTION_TEXT_SIZE - 1);
        break;
    case DEVICE:
        return parse_device(&row->info, text, field);
    }
    return HM_OK;
}

/* ---- Values to text ---- */

/* With 15 digits where they read back as the same number, so that 0.9 stays 0.9. */
static void format_real(double real, char text[HM_OPTION_TEXT_SIZE])
{
    locale_t callers = enter_c_locale();
    snprintf(text, HM_OPTION_TEXT_SIZE, "%.*g", DBL_DIG, real);
    if (strtod(text, NULL) != real)
        snprintf(text, HM_OPTION_TEXT_SIZE, "%.*g", DBL_DECIMAL_DIG, real);
    leave_c_locale(callers);
}

static void format(const option *row, const hm_options *options, char text[HM_OPTION_TEXT_SIZE])
{
    const void *field = (const char *)options + row->offset;
    switch (row->type) {
    case COUNT:
    case LONG_COUNT: {
        const uint64_t count =
            row->type == COUNT ? *(const uint32_t *)field : *(const uint64_t *)field;
        if (count >= row->least)
            snprintf(text, HM_OPTION_TEXT_SIZE, "%" PRIu64, count);
        break;
    }
    case REAL:
        if (!isnan(*(const double *)field))
            format_real(*(const double *)field, text);
        break;
    case SWITCH:
        word_at("false|true", *(const bool *)field, text);
        break;
    case WORD:
        word_at(row->info.hint, *(const unsigned *)field, text);
        break;
    case OPTIONAL_WORD:
        if (*(const unsigned *)field)
            word_at(row->info.hint, *(const unsigned *)field - 1, text);
        break;
    case TEXT:
        memcpy(text, field, HM_OPTION_TEXT_SIZE);
        break;
    case DEVICE:
        if (options->device.index >= 0)
            snprintf(text, HM_OPTION_TEXT_SIZE, "opencl:%d", options->device.index);
        else
            word_at(row->info.hint, options->device.kind, text);
        break;
    }
}

/* ---- Options that exclude each other ---- */

/* Why the other options leave this one without effect, or NULL if they do not. */
static const char *overruled(const option *row, const hm_options *options)
{
    if (row->offset == offsetof(hm_options, epochs) && options->updates)
        return "--epochs and --updates both set the length of the run; give one of them";
    if (row->offset == offsetof(hm_options, chains) && options->method == HM_METHOD_CD)
        return "--method cd starts one chain from each row of the batch; leave out --chains, or "
               "use --method pcd";
    if (row->offset == offsetof(hm_options, centering) && options->centering &&
        options->optimizer == HM_OPTIMIZER_ADAM)
        return "centering needs the biases' steps to balance the weights', and --optimizer adam "
               "scales each on its own; leave out --centering, or use --optimizer sgd";
    return NULL;
}

hm_status hm_check_clashes(const hm_options *options)
{
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const char *reason = overruled(&table[i], options);
        if (reason && options->given >> i & 1)
            return HM_FAIL(HM_ERROR_USAGE, "%s", reason);
    }
    return HM_OK;
}

/* ---- The interface ---- */

static hm_status find(const char *name, size_t *index)
{
    for (*index = 0; *index < OPTION_COUNT; ++*index)
        if (strcmp(name, table[*index].info.name) == 0)
            return HM_OK;
    hm_spelling spelling = {.typed = name};
    for (size_t i = 0; i < OPTION_COUNT; i++)
        hm_consider(&spelling, "", table[i].info.name);
    return HM_FAIL(HM_ERROR_USAGE, "there is no option '%s'%s", name, spelling.suggestion);
}

const hm_option_info *hm_option_at(size_t index)
{
    return index < OPTION_COUNT ? &table[index].info : NULL;
}

hm_options hm_default_options(void)
{
    hm_options options = {0};
    for (size_t i = 0; i < OPTION_COUNT; i++)
        parse(&table[i], table[i].info.default_value, &options);
    return options;
}

hm_status hm_options_create(hm_options **options)
{
    *options = hm_allocate(1, sizeof **options, "the options");
    if (!*options)
        return HM_ERROR_MEMORY;
    **options = hm_default_options();
    return HM_OK;
}

bool hm_is_given(const hm_options *options, const char *name)
{
    size_t index = 0;
    return find(name, &index) == HM_OK && options->given >> index & 1;
}

hm_status hm_assign_option(hm_options *options, size_t index, const char *value)
{
    HM_TRY(parse(&table[index], value ? value : table[index].info.default_value, options));
    const uint64_t bit = UINT64_C(1) << index;
    options->given = value ? options->given | bit : options->given & ~bit;
    memset(options->lists[index], 0, sizeof options->lists[index]);
    return HM_OK;
}

hm_status hm_options_set(hm_options *options, const char *name, const char *value)
{
    size_t index = 0;
    HM_TRY(find(name, &index));
    hm_options changed = *options;
    const bool list = value && table[index].info.group == HM_OPTIONS_TRAINING && strchr(value, ',');
    HM_TRY(list ? hm_assign_list(&changed, index, value)
                : hm_assign_option(&changed, index, value));
    HM_TRY(hm_check_layer_clashes(&changed));
    *options = changed;
    return HM_OK;
}

hm_status hm_options_get(const hm_options *options, const char *name, char *value, size_t size)
{
    size_t index = 0;
    HM_TRY(find(name, &index));
    char text[HM_OPTION_TEXT_SIZE] = "";
    const bool unknown =
        table[index].info.group == HM_OPTIONS_TRAINING &&
        (options->untrained || (options->finetuned && !hm_shapes_finetuning(name)));
    if (!unknown && *options->lists[index])
        memcpy(text, options->lists[index], HM_LIST_SIZE);
    else if (!unknown && !overruled(&table[index], options))
        format(&table[index], options, text);
    const size_t needed = strlen(text) + 1;
    if (size < needed)
        return HM_FAIL(HM_ERROR_USAGE, "the value of --%s needs a buffer of %zu bytes, not %zu",
                       name, needed, size);
    memcpy(value, text, needed);
    return HM_OK;
}

void hm_options_free(hm_options *options)
{
    free(options);
}
