/* Summaries of a data set in memory. */
#include "data/data.h"
#include "suite.h"

#include <stdlib.h>

static const uint32_t depths[] = {1, 8, 16};

/* Two rows of three columns, as each depth lays them out. */
static const struct {
    uint8_t cells[12];
    uint64_t sums[3];
    double density;
} small[] = {
    {{0x5, 0x1}, {131070, 0, 65535}, 3. / 6},
    {{255, 0, 51, 255, 0, 102}, {131070, 0, 39321}, 2.6 / 6},
    {{255, 255, 0, 1, 0, 0, 255, 255, 1, 0, 0, 0}, {131070, 257, 0}, (2 + 1. / 255) / 6},
};

START_TEST(a_small_set_has_the_sums_worked_out_by_hand)
{
    hm_data *data = NULL;
    assert_ok(hm_data_create(2, 3, depths[_i], &data));
    memcpy(data->cells, small[_i].cells, 2 * data->row_bytes);
    uint64_t sums[3];
    hm_data_column_sums(data, sums);
    ck_assert_mem_eq(sums, small[_i].sums, sizeof sums);
    ck_assert_double_eq_tol(hm_data_density(data), small[_i].density, 1e-15);
    ck_assert(hm_data_is_binary(data) == (depths[_i] == 1));
    hm_data_free(data);
}
END_TEST

/* On both sides of the edges of words and tiles. */
static const uint32_t shapes[][2] = {{1, 1}, {255, 63}, {256, 65}, {70000, 9}, {300, 8193}};

START_TEST(column_sums_equal_the_plain_loop)
{
    const uint32_t depth = depths[_i % COUNT(depths)];
    const uint32_t *shape = shapes[_i / COUNT(depths)];
    hm_data *data = NULL;
    assert_ok(hm_data_create(shape[0], shape[1], depth, &data));
    uint64_t *expected = calloc(data->columns, sizeof *expected);
    uint64_t *sums = malloc(data->columns * sizeof *sums);
    for (uint32_t row = 0; row < data->rows; row++) {
        uint8_t *cells = data->cells + row * data->row_bytes;
        for (uint32_t column = 0; column < data->columns; column++) {
            /* Full columns would overflow a counter that is too narrow. */
            const uint32_t level = column % 3 ? hm_hash32(row, column) >> 16 : HM_LEVEL_ONE;
            hm_set_level(cells, depth, column, level);
            expected[column] += hm_level_at(cells, depth, column);
        }
    }
    hm_data_column_sums(data, sums);
    ck_assert_mem_eq(sums, expected, data->columns * sizeof *sums);
    free(sums);
    free(expected);
    hm_data_free(data);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_small_set_has_the_sums_worked_out_by_hand, 0, COUNT(depths));
    tcase_add_loop_test(tests, column_sums_equal_the_plain_loop, 0, COUNT(depths) * COUNT(shapes));
}
