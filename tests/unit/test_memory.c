/* hm_data_from_cells */
#include "suite.h"

#include "data/data.h"

START_TEST(bits_lose_their_padding)
{
    const uint8_t cells[2][3] = {{0x81, 0xfe, 0xff}, {0x02, 0x01, 0xff}};
    hm_data *data = NULL;
    assert_ok(hm_data_from_cells(cells, HM_CELLS_BITS, 3, 2, 10, &data));
    ck_assert(hm_data_rows(data) == 2 && hm_data_columns(data) == 10 && hm_data_is_binary(data));
    ck_assert_mem_eq(data->cells, "\x81\x02\x02\x01", 4);
    ck_assert_double_eq_tol(hm_data_density(data), 5. / 20, 1e-12);
    ck_assert_str_eq(hm_data_format(data), "memory");
    hm_data_free(data);
}
END_TEST

START_TEST(bytes_stay_grey_unless_all_are_0_or_255)
{
    const uint8_t cells[2][3] = {{255, 0, 0}, {255, 255, 1}};
    hm_data *data = NULL;
    assert_ok(hm_data_from_cells(cells, HM_CELLS_BYTES, 3, 2, 3, &data));
    ck_assert_uint_eq(data->depth, 8);
    ck_assert_mem_eq(data->cells, cells, sizeof cells);
    hm_data_free(data);
    assert_ok(hm_data_from_cells(cells, HM_CELLS_BYTES, 3, 2, 2, &data));
    ck_assert_uint_eq(data->depth, 1);
    ck_assert_mem_eq(data->cells, "\x01\x03", 2);
    hm_data_free(data);
}
END_TEST

START_TEST(sizes_are_checked_before_any_cell_is_read)
{
    const size_t shapes[][2] = {{0, 1}, {1, 0}, {(size_t)1 << 31, 1}, {1, (1 << 20) + 1}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        hm_data *data = NULL;
        ck_assert_int_eq(
            hm_data_from_cells("", HM_CELLS_BYTES, 1, shapes[i][0], shapes[i][1], &data),
            HM_ERROR_INPUT);
        ck_assert_ptr_null(data);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, bits_lose_their_padding);
    tcase_add_test(tests, bytes_stay_grey_unless_all_are_0_or_255);
    tcase_add_test(tests, sizes_are_checked_before_any_cell_is_read);
}
