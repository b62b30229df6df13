/* The pseudo-likelihood. With p = P(h = 1 | v) and q = 1 - p, flipping visible unit i multiplies a
 * row's probability by
 *     r = e^a  product over j of (q + p e^w)         if the unit is off,
 *     r = e^-(a + sum of w)  product of (p + q e^w)  if it is on,
 * where a and w are the unit's bias and weights. Then P(the unit's state | the rest) = 1 / (1 + r).
 * So a cell costs one pass of multiplications over the hidden units, and no logarithm. */
#include "backend/cpu/pool.h"
#include "backend/select.h"
#include "base/elementary.h"
#include "base/error.h"
#include "data/data.h"
#include "evaluate/evaluate.h"

#include <stdlib.h>

/* Independent products, in vectors that every instruction set has. */
typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
enum { PAIRS = 4, PRODUCTS = 2 * PAIRS };

enum { BLOCK_ROWS = 16 };

/* mantissa * 2^exponent, since products over a layer leave a double's range. */
typedef struct {
    double mantissa; /* from 1 to 2 */
    int64_t exponent;
} wide;

typedef struct {
    double sum;
    size_t cells;
} block_total;

typedef struct {
    const hm_layer *layer;
    const hm_data *data;
    size_t width;    /* hidden units, padded with factors of 1 */
    size_t run;      /* factors whose product cannot leave a double's range */
    size_t spacing;  /* of the cells that count */
    double *powers;  /* [visible][width]: e^w */
    wide *factors;   /* [visible][2]: the one before the product, by state */
    double *chances; /* [thread][BLOCK_ROWS][2][width]: q and p */
    float *weights;  /* [visible][width] */
    block_total *totals;
} tables;

/* For a positive normal x. */
static wide times(wide product, double x)
{
    x *= product.mantissa;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    product.exponent += (int64_t)(bits >> 52) - 1023;
    bits = bits << 12 >> 12 | UINT64_C(1023) << 52;
    memcpy(&product.mantissa, &bits, sizeof bits);
    return product;
}

static wide wide_exp(double x)
{
    const double exponent = floor(x * M_LOG2E);
    return times((wide){1, (int64_t)exponent}, hm_exp64(x - exponent * M_LN2));
}

/* product * (1 + r), where the smaller term may be lost beside the larger. */
static wide times_one_plus(wide product, wide r)
{
    if (r.exponent > 60)
        return times((wide){product.mantissa, product.exponent + r.exponent}, r.mantissa);
    return r.exponent < -60 ? product : times(product, 1 + ldexp(r.mantissa, (int)r.exponent));
}

static void tabulate_weights(tables *t, const hm_layer *layer)
{
    double largest = 1;
    for (size_t v = 0; v < layer->visible; v++) {
        double sum = 0;
        for (size_t h = 0; h < t->width; h++) {
            const double weight = h < layer->hidden ? layer->weight[h * layer->visible + v] : 0;
            t->weights[v * t->width + h] = (float)weight;
            t->powers[v * t->width + h] = hm_exp64(weight);
            sum += weight;
            largest = fmax(largest, fabs(weight));
        }
        t->factors[2 * v] = wide_exp(layer->visible_bias[v]);
        t->factors[2 * v + 1] = wide_exp(-(layer->visible_bias[v] + sum));
    }
    t->run = (size_t)(HM_LARGEST_EVALUATED_WEIGHT / largest);
}

static void tabulate_row(const tables *t, const hm_layer *layer, const uint8_t *row,
                         double *chances)
{
    double *inputs = chances;
    for (size_t h = 0; h < t->width; h++)
        inputs[h] = h < layer->hidden ? layer->hidden_bias[h] : 0;
    for (size_t v = 0; v < layer->visible; v++)
        if (hm_level_at(row, 1, v))
            for (size_t h = 0; h < t->width; h++)
                inputs[h] += t->weights[v * t->width + h];
    for (size_t h = 0; h < t->width; h++) {
        const double odds = hm_exp64(inputs[h]);
        chances[h] = 1 / (1 + odds);
        chances[t->width + h] = odds * chances[h];
    }
}

static pair pair_at(const double *values, size_t index)
{
    return ((const pair *)values)[index];
}

/* Multiplies by each (plain + scaled * powers). */
static wide times_layer(wide total, const tables *t, const double *plain, const double *scaled,
                        const double *powers)
{
    for (size_t first = 0; first < t->width; first += t->run * PRODUCTS) {
        const size_t end =
            first + t->run * PRODUCTS < t->width ? first + t->run * PRODUCTS : t->width;
        pair products[PAIRS];
        for (size_t i = 0; i < PAIRS; i++)
            products[i] = (pair){1, 1};
        for (size_t h = first; h < end; h += PRODUCTS)
#pragma GCC unroll 8
            for (size_t i = 0; i < PAIRS; i++)
                products[i] *=
                    pair_at(plain + h, i) + pair_at(scaled + h, i) * pair_at(powers + h, i);
        for (size_t i = 0; i < PAIRS; i++)
            total = times(times(total, products[i][0]), products[i][1]);
    }
    return total;
}

/* A unit's powers stay in the cache for all rows of the block. */
static void sum_block(void *context, uint32_t block, uint32_t thread)
{
    const tables *t = context;
    const hm_data *data = t->data;
    const size_t first = (size_t)block * BLOCK_ROWS;
    const size_t count = data->rows - first < BLOCK_ROWS ? data->rows - first : BLOCK_ROWS;
    double *chances = t->chances + t->width * 2 * BLOCK_ROWS * thread;
    for (size_t row = 0; row < count; row++)
        tabulate_row(t, t->layer, hm_data_row(data, first + row), chances + 2 * row * t->width);

    wide inverse = {1, 0}; /* of the product of the cells' probabilities */
    size_t cells = 0;
    for (size_t v = 0; v < data->columns; v++)
        for (size_t row = t->spacing - 1 - (first + v) % t->spacing; row < count;
             row += t->spacing) {
            const size_t on = hm_level_at(hm_data_row(data, first + row), 1, v) != 0;
            const wide r =
                times_layer(t->factors[2 * v + on], t, chances + (2 * row + on) * t->width,
                            chances + (2 * row + !on) * t->width, t->powers + v * t->width);
            inverse = times_one_plus(inverse, r);
            cells++;
        }
    t->totals[block] =
        (block_total){-(hm_log64(inverse.mantissa) + (double)inverse.exponent * M_LN2), cells};
}

/* The blocks' totals are added in order, so the number of threads does not matter. */
static hm_status sum_blocks(tables *t, uint32_t blocks, uint32_t threads, double *mean)
{
    hm_pool *pool = NULL;
    HM_TRY(hm_pool_create(threads, &pool));
    tabulate_weights(t, t->layer);
    hm_pool_run(pool, threads, blocks, sum_block, t);
    hm_pool_free(pool);
    block_total all = {0};
    for (uint32_t block = 0; block < blocks; block++) {
        all.sum += t->totals[block].sum;
        all.cells += t->totals[block].cells;
    }
    *mean = all.sum / (double)all.cells * t->data->columns;
    return HM_OK;
}

hm_status hm_pseudo_likelihood(const hm_layer *layer, const hm_data *data, double most_factors,
                               const hm_options *options, double *mean)
{
    const uint32_t blocks = (uint32_t)hm_ceil_div(data->rows, BLOCK_ROWS);
    const uint32_t threads = hm_thread_count(options) < blocks ? hm_thread_count(options) : blocks;
    tables t = {.layer = layer, .data = data, .width = hm_round_up(layer->hidden, PRODUCTS)};
    t.spacing = (size_t)ceil((double)data->rows * layer->visible * (double)t.width / most_factors);
    t.weights = hm_allocate(layer->visible * t.width, sizeof *t.weights, "the weights");
    t.powers = hm_allocate(layer->visible * t.width, sizeof *t.powers, "the weights' powers");
    t.factors = hm_allocate(layer->visible, 2 * sizeof *t.factors, "the biases");
    t.chances =
        hm_allocate(t.width * 2 * BLOCK_ROWS * threads, sizeof *t.chances, "the probabilities");
    t.totals = hm_allocate(blocks, sizeof *t.totals, "the pseudo-likelihoods");
    const hm_status status = t.weights && t.powers && t.factors && t.chances && t.totals
                                 ? sum_blocks(&t, blocks, threads, mean)
                                 : HM_ERROR_MEMORY;
    free(t.weights);
    free(t.powers);
    free(t.factors);
    free(t.chances);
    free(t.totals);
    return status;
}
