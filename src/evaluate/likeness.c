/* How alike two sets of rows are. Correlations and distances both come from exact dot products. */
#include "base/error.h"
#include "base/pool.h"
#include "evaluate/compare.h"
#include "infer/rows.h"

#include <stdlib.h>

enum { MOST_NEIGHBOURS = 5000, BLOCK = 256 };

/* Vectors of bits or of int16_t, each padded with zeros to whole words. */
typedef struct {
    uint64_t *words;
    size_t stride, length;
    bool real;
} vectors;

static hm_status create_vectors(const hm_data *set, size_t count, size_t length, vectors *v)
{
    *v = (vectors){NULL, (length * set->depth + 63) / 64, length, set->depth > 1};
    v->words = hm_allocate(count * v->stride + 1, sizeof *v->words, "the compared cells");
    return v->words ? HM_OK : HM_ERROR_MEMORY;
}

static void put(const vectors *v, size_t index, size_t place, int32_t cell)
{
    uint64_t *words = v->words + index * v->stride;
    if (v->real)
        ((int16_t *)words)[place] = (int16_t)cell;
    else
        words[place / 64] |= (uint64_t)cell << place % 64;
}

/* Writes the products of vector `index` with `count` vectors from `first` on. */
static inline __attribute__((always_inline)) void plain_dots(vectors v, size_t index, size_t first,
                                                             size_t count, int64_t *products)
{
    const uint64_t *a = v.words + index * v.stride;
    for (size_t j = 0; j < count; j++) {
        const uint64_t *b = v.words + (first + j) * v.stride;
        int64_t sum = 0;
        if (v.real) {
            for (size_t i = 0; i < v.length; i++)
                sum += (int32_t)(((const int16_t *)a)[i] * ((const int16_t *)b)[i]);
        } else {
#pragma GCC unroll 4
            for (size_t i = 0; i < v.stride; i++)
                sum += __builtin_popcountll(a[i] & b[i]);
        }
        products[j] = sum;
    }
}

#ifdef __x86_64__
__attribute__((target("avx2,popcnt"))) static void avx2_dots(vectors v, size_t index, size_t first,
                                                             size_t count, int64_t *products)
{
    plain_dots(v, index, first, count, products);
}
#endif

static void dots(vectors v, size_t index, size_t first, size_t count, int64_t *products)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        avx2_dots(v, index, first, count, products);
        return;
    }
#endif
    plain_dots(v, index, first, count, products);
}

/* ---- Means and two-point correlations ---- */

typedef struct {
    size_t earlier;    /* units of earlier columns, with which it makes pairs */
    size_t first_pair; /* and where those are kept */
    double sums[HM_SET_COUNT], known[HM_SET_COUNT];
} unit_entry;

typedef struct {
    /* One for each unit; the data's are those of its halves. With missing cells, `marks` more
     * follow, which are 1 where the unit is known. */
    vectors cells[HM_SET_COUNT];
    size_t marks[HM_SET_COUNT];
    double step;
    unit_entry *units;
    hm_statistic pairs;
} moments;

/* Sums of a pair's cells x and y, over the rows in which both are known. */
enum { XY, X, Y, ROWS, SUM_COUNT };

static void sum_pairs(const moments *m, hm_set set, size_t unit, size_t first, size_t count,
                      int64_t sums[SUM_COUNT][BLOCK])
{
    const size_t marks = m->marks[set];
    for (size_t i = 0; i < (marks ? SUM_COUNT : 1); i++)
        dots(m->cells[set], unit + (i == Y || i == ROWS) * marks,
             first + (i == X || i == ROWS) * marks, count, sums[i]);
    for (size_t j = 0; !marks && j < count; j++) {
        sums[X][j] = (int64_t)m->units[unit].sums[set];
        sums[Y][j] = (int64_t)m->units[first + j].sums[set];
        sums[ROWS][j] = (int64_t)m->cells[set].length;
    }
}

static void correlate_unit(void *context, uint32_t unit, uint32_t thread)
{
    (void)thread;
    const moments *m = context;
    const unit_entry *own = &m->units[unit];
    for (size_t first = 0; first < own->earlier; first += BLOCK) {
        const size_t count = hm_smaller(BLOCK, own->earlier - first);
        int64_t sums[HM_SET_COUNT][SUM_COUNT][BLOCK];
        for (hm_set set = HM_SET_SAMPLES; set < HM_SET_COUNT; set++)
            sum_pairs(m, set, unit, first, count, sums[set]);
        for (size_t j = 0; j < count; j++) {
            for (size_t i = 0; i < SUM_COUNT; i++)
                sums[HM_SET_DATA][i][j] = sums[HM_SET_HALF][i][j] + sums[HM_SET_OTHER_HALF][i][j];
            /* In this form a constant column gives exactly 0. */
            for (hm_set set = 0; set < HM_SET_COUNT; set++) {
                const double rows = (double)sums[set][ROWS][j];
                m->pairs.values[own->first_pair + first + j][set] =
                    (float)((rows * (double)sums[set][XY][j] -
                             (double)sums[set][X][j] * (double)sums[set][Y][j]) *
                            (m->step * m->step) / (rows * rows));
            }
        }
    }
}

static hm_status take_columns(moments *m, hm_set set, const hm_data *from, size_t first, size_t end)
{
    const size_t marks = m->marks[set] = from->missing ? from->columns : 0;
    HM_TRY(create_vectors(from, from->columns + marks, end - first, &m->cells[set]));
    for (size_t row = first; row < end; row++)
        for (size_t unit = 0; unit < from->columns; unit++) {
            if (hm_is_missing(from, row, unit))
                continue;
            const int32_t cell = hm_compared_cell(from, row, unit);
            put(&m->cells[set], unit, row - first, cell);
            if (marks)
                put(&m->cells[set], marks + unit, row - first, 1);
            m->units[unit].sums[set] += cell;
            m->units[unit].known[set]++;
        }
    return HM_OK;
}

static hm_status find_moments(hm_full_comparison *c, const hm_schema *schema, const uint32_t *units,
                              hm_pool *pool, moments *m)
{
    const hm_data *data = c->repeated;
    HM_TRY(take_columns(m, HM_SET_SAMPLES, c->sets[HM_SET_SAMPLES], 0, c->result.samples));
    HM_TRY(take_columns(m, HM_SET_HALF, data, 0, c->half));
    HM_TRY(take_columns(m, HM_SET_OTHER_HALF, data, c->half, data->rows));
    m->step = data->depth > 1 ? schema->step : 1;
    c->means.count = data->columns;
    c->means.values = hm_allocate(c->means.count, sizeof *c->means.values, "the means");
    if (!c->means.values)
        return HM_ERROR_MEMORY;
    for (size_t u = 0; u < data->columns; u++) {
        unit_entry *own = &m->units[u];
        const bool joins =
            u && hm_schema_group(schema, units[u]) == hm_schema_group(schema, units[u - 1]);
        own->earlier = joins ? own[-1].earlier : u;
        own->first_pair = c->pairs.count;
        c->pairs.count += own->earlier;
        own->sums[HM_SET_DATA] = own->sums[HM_SET_HALF] + own->sums[HM_SET_OTHER_HALF];
        own->known[HM_SET_DATA] = own->known[HM_SET_HALF] + own->known[HM_SET_OTHER_HALF];
        for (hm_set set = 0; set < HM_SET_COUNT; set++) {
            const double mean = own->sums[set] * m->step / own->known[set];
            /* Beside categories' shares, a mean in the user's units would be all that counts. */
            c->means.values[u][set] = (float)(schema->kind == HM_VISIBLE_MIXED
                                                  ? mean / hm_schema_gain(schema, units[u])
                                                  : hm_schema_user_value(schema, units[u], mean));
        }
    }
    c->pairs.values = hm_allocate(c->pairs.count + 1, sizeof *c->pairs.values, "the correlations");
    if (!c->pairs.values)
        return HM_ERROR_MEMORY;
    m->pairs = c->pairs;
    hm_pool_run(pool, c->threads, data->columns, correlate_unit, m);
    return HM_OK;
}

/* Of the entries that both sides define. NAN if either is then constant or empty. */
static double pearson(hm_statistic s, hm_set x, hm_set y)
{
    double sum_x = 0;
    double sum_y = 0;
    double count = 0;
    for (size_t i = 0; i < s.count; i++) {
        if (isunordered(s.values[i][x], s.values[i][y]))
            continue;
        count++;
        sum_x += s.values[i][x];
        sum_y += s.values[i][y];
    }
    double xx = 0;
    double xy = 0;
    double yy = 0;
    for (size_t i = 0; i < s.count; i++) {
        if (isunordered(s.values[i][x], s.values[i][y]))
            continue;
        const double dx = s.values[i][x] - sum_x / count;
        const double dy = s.values[i][y] - sum_y / count;
        xx += dx * dx;
        xy += dx * dy;
        yy += dy * dy;
    }
    return xx > 0 && yy > 0 ? xy / sqrt(xx * yy) : NAN;
}

/* ---- Nearest neighbours ---- */

typedef struct {
    vectors rows; /* `count` of the data, and then as many samples */
    size_t count;
    int64_t *squares;      /* [2 * count]: each row's product with itself */
    int64_t (*nearest)[2]; /* [threads][2 * count]: least squared distance to each set so far */
} neighbours;

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Measures a row against all earlier ones, to the benefit of both. */
static void visit_row(void *context, uint32_t row, uint32_t thread)
{
    const neighbours *n = context;
    int64_t(*nearest)[2] = n->nearest + 2 * n->count * thread;
    const size_t own_set = row >= n->count;
    for (size_t set = 0; set <= own_set; set++) {
        const size_t end = hm_smaller(row, (set + 1) * n->count);
        int64_t best = nearest[row][set];
        for (size_t first = set * n->count; first < end; first += BLOCK) {
            const size_t count = hm_smaller(BLOCK, end - first);
            int64_t products[BLOCK];
            dots(n->rows, row, first, count, products);
            for (size_t j = 0; j < count; j++) {
                const int64_t distance = n->squares[row] + n->squares[first + j] - 2 * products[j];
                best = least(best, distance);
                nearest[first + j][own_set] = least(nearest[first + j][own_set], distance);
            }
        }
        nearest[row][set] = best;
    }
}

static hm_status find_neighbours(hm_full_comparison *c, hm_pool *pool, neighbours *n)
{
    const hm_data *data = c->sets[HM_SET_DATA];
    const size_t total = 2 * n->count;
    /* The samples lose the same cells, so that both sets suffer alike. */
    for (size_t set = 0; set < 2; set++)
        hm_borrow_cells(c->sets[set], data->missing);
    HM_TRY(create_vectors(data, total, data->columns, &n->rows));
    n->squares = hm_allocate(total, sizeof *n->squares, "the rows' lengths");
    n->nearest = hm_allocate(total * c->threads, sizeof *n->nearest, "the distances");
    if (!n->squares || !n->nearest)
        return HM_ERROR_MEMORY;
    for (size_t i = 0; i < total * c->threads; i++)
        n->nearest[i][0] = n->nearest[i][1] = INT64_MAX;
    for (size_t row = 0; row < total; row++) {
        const size_t set = row >= n->count;
        for (size_t unit = 0; unit < data->columns; unit++)
            put(&n->rows, row, unit, hm_compared_cell(c->sets[set], row - set * n->count, unit));
        dots(n->rows, row, row, 1, &n->squares[row]);
    }
    hm_pool_run(pool, c->threads, (uint32_t)total, visit_row, n);
    double wins[2] = {0};
    for (size_t row = 0; row < total; row++) {
        const size_t set = row >= n->count;
        int64_t own = INT64_MAX;
        int64_t other = INT64_MAX;
        for (size_t thread = 0; thread < c->threads; thread++) {
            own = least(own, n->nearest[thread * total + row][set]);
            other = least(other, n->nearest[thread * total + row][1 - set]);
        }
        wins[set] += own == other ? 0.5 : own < other;
    }
    hm_comparison *r = &c->result;
    r->adversarial_rows = n->count;
    r->adversarial_truth = n->count > 1 ? wins[HM_SET_DATA] / (double)n->count : NAN;
    r->adversarial_synthetic = n->count > 1 ? wins[HM_SET_SAMPLES] / (double)n->count : NAN;
    r->adversarial_accuracy = (r->adversarial_truth + r->adversarial_synthetic) / 2;
    return HM_OK;
}

hm_status hm_measure_sets(hm_full_comparison *comparison, const hm_schema *schema,
                          const uint32_t *units)
{
    hm_comparison *r = &comparison->result;
    const size_t count = comparison->sets[HM_SET_DATA]->columns;
    moments m = {.units = hm_allocate(count, sizeof *m.units, "the units' sums")};
    neighbours n = {.count = hm_smaller(hm_smaller(comparison->sets[HM_SET_DATA]->rows, r->samples),
                                        MOST_NEIGHBOURS)};
    hm_pool *pool = NULL;
    hm_status status = m.units ? hm_pool_create(comparison->threads, &pool) : HM_ERROR_MEMORY;
    if (status == HM_OK)
        status = find_moments(comparison, schema, units, pool, &m);
    if (status == HM_OK)
        status = find_neighbours(comparison, pool, &n);
    if (status == HM_OK) {
        r->pearson_means = pearson(comparison->means, HM_SET_DATA, HM_SET_SAMPLES);
        r->pearson_pairs = pearson(comparison->pairs, HM_SET_DATA, HM_SET_SAMPLES);
        r->pearson_means_ceiling = pearson(comparison->means, HM_SET_HALF, HM_SET_OTHER_HALF);
        r->pearson_pairs_ceiling = pearson(comparison->pairs, HM_SET_HALF, HM_SET_OTHER_HALF);
    }
    hm_pool_free(pool);
    for (hm_set set = 0; set < HM_SET_COUNT; set++)
        free(m.cells[set].words);
    free(m.units);
    free(n.rows.words);
    free(n.squares);
    free(n.nearest);
    return status;
}
