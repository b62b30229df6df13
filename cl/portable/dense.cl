/* Products of real matrices on any device. See dense.h.
 *
 * A work-group of GROUP = SIDE x SIDE items makes a square tile of sums, and each item 2 x 2 of
 * them. The factors pass through local memory as integers, TILE terms at a time. */
#include "cl/portable/tree.cl"
#include "cl/shared/dense.h"

#define TILE (2 * SIDE)

/* Rounds a square of a factor into tile[term][outer], where `outer` runs along the sums. */
HM_INLINE void stage(local int tile[TILE][TILE + 1], global const float *matrix, uint pitch,
                     bool terms_along_rows, hm_range range, uint2 first, uint2 end)
{
    for (uint i = get_local_id(0); i < TILE * TILE; i += GROUP) {
        const uint2 at =
            terms_along_rows ? (uint2)(i / TILE, i % TILE) : (uint2)(i % TILE, i / TILE);
        const uint2 place = first + at;
        const size_t index = terms_along_rows ? (size_t)place.x * pitch + place.y
                                              : (size_t)place.y * pitch + place.x;
        tile[at.y][at.x] =
            place.x < end.x && place.y < end.y ? hm_round_into(range, matrix[index]) : 0;
    }
}

/* Returns the output's amax. A sum beyond the matrix is passed over. */
HM_INLINE uint finish_sum(const hm_dense_shape *shape, hm_dense_arrays arrays, float unit, uint row,
                          uint column, long sum)
{
    if (row >= shape->rows || column >= shape->columns)
        return 0;
    if (hm_keeps_sums(shape)) {
        ((global long *)arrays.outputs)[hm_sum_place(shape, row, column)] = sum;
        return 0;
    }
    float x = (float)sum;
    return hm_finish_sums(shape, arrays, unit, hm_strip_at(shape, row, column, 1), &x);
}

kernel GROUP_OF(GROUP) void multiply(hm_dense_shape shape, global const float *left,
                                     global const float *right, global uint *amaxes,
                                     global float *outputs, global const float *biases,
                                     global const float *values, global float *velocities,
                                     global float *squares)
{
    local int lefts[TILE][TILE + 1];
    local int rights[TILE][TILE + 1];
    local uint group_amax;
    const uint tiles = (shape.columns + TILE - 1) / TILE;
    const uint first_row = get_group_id(0) / tiles * TILE;
    const uint first_column = get_group_id(0) % tiles * TILE;
    const uint down = get_local_id(0) / SIDE * 2;
    const uint across = get_local_id(0) % SIDE * 2;
    const hm_range left_range = hm_range_of(shape.left, amaxes);
    const hm_range right_range = hm_range_of(shape.right, amaxes);

    long sums[2][2] = {{0, 0}, {0, 0}};
    for (uint term = 0; term < shape.terms; term += TILE) {
        stage(lefts, left + shape.left.first, shape.left.pitch, !shape.left.transposed, left_range,
              (uint2)(first_row, term), (uint2)(shape.rows, shape.terms));
        stage(rights, right + shape.right.first, shape.right.pitch, shape.right.transposed,
              right_range, (uint2)(first_column, term), (uint2)(shape.columns, shape.terms));
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < TILE; k++)
            UNROLLED (i, 4)
                sums[i / 2][i % 2] += (long)lefts[k][down + i / 2] * rights[k][across + i % 2];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    const hm_dense_arrays arrays = {outputs, biases, values, velocities, squares};
    const float unit = hm_sum_unit(left_range, right_range);
    uint amax = 0;
    UNROLLED (i, 4)
        amax = max(amax, finish_sum(&shape, arrays, unit, first_row + down + i / 2,
                                    first_column + across + i % 2, sums[i / 2][i % 2]));
    publish_amax(shape.amax == HM_NO_AMAX ? 0 : amax, &group_amax, amaxes + shape.amax);
}
