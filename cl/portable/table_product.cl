/* The product for batches: 32 units by DOWN x LANES lanes to a work-group, of up to 2^16 inputs. An
 * item has 4 units in LANES lanes. TARGET is the side. */
#include "cl/portable/product.cl"
#include "cl/portable/tables.cl"

enum { UNITS = 4 * ACROSS, FETCHED = TERMS * UNITS / ITEMS };

/* Neighbouring items fetch neighbouring weights, whichever side is the target. */
#define INPUT_OF(i) (TARGET == HM_HIDDEN ? (i) / UNITS : (i) % TERMS)
#define UNIT_OF(i) (TARGET == HM_HIDDEN ? (i) % UNITS : (i) / TERMS)

/* Bit `chain` of 16 cells. */
HM_INLINE uint mask_of(uint4 cells, uint chain)
{
    const uint4 nibbles = (cells >> chain & 0x01010101U) * 0x10204080U >> 28;
    return nibbles.x | nibbles.y << 4 | nibbles.z << 8 | nibbles.w << 12;
}

TABLE_KERNEL void table_product(hm_product p, global const float *weights,
                                global const uchar *inputs, ACTIVATION_PARAMETERS)
{
    local stage s;
    p.target = TARGET;
    const uint first_unit = get_group_id(0) % (p.stride / UNITS) * UNITS;
    const uint first_lane = (get_group_id(0) / (p.stride / UNITS) * DOWN + ITEM / ACROSS) * LANES;
    /* An item makes the masks of LANES chains. */
    const uint chain = ITEM % ACROSS * LANES;
    const size_t lane = p.first_lane + min(first_lane + chain / HM_LANE, lanes_of(p.rows) - 1);
    global const uint4 *cells = (global const uint4 *)(inputs + lane * p.input_stride);
    weights += weight_at(p, first_unit + UNIT_OF(ITEM), INPUT_OF(ITEM));

    uint4 partial[LANES][HM_LANE] = {0};
    float next[FETCHED];
    uint4 next_cells = 0;
    UNROLLED (n, FETCHED)
        next[n] = 0.F;
    /* The first round only fetches. */
    for (uint first = 0; first <= p.input_stride; first += TERMS) {
        UNROLLED (n, FETCHED) {
            const uint i = n * ITEMS + ITEM;
            ((local int *)s.terms[INPUT_OF(i)])[UNIT_OF(i)] = hm_round_scaled(next[n], p.scale);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED (n, LANES)
            ((local ushort *)s.masks[ITEM / ACROSS])[chain + n] =
                mask_of(next_cells, chain % HM_LANE + n);
        const uint input = min(first, p.input_stride - TERMS);
        UNROLLED (n, FETCHED)
            next[n] = weights[weight_at(p, UNIT_OF(n * ITEMS), input + INPUT_OF(n * ITEMS))];
        next_cells = cells[input / TERMS];
        make_tables(&s);
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED (n, LANES)
            look_up(&s, s.masks[ITEM / ACROSS][n], partial[n]);
    }

    UNROLLED (n, LANES)
        UNROLLED (u, 4) {
            long total[HM_LANE];
            UNROLLED (i, HM_LANE)
                total[i] = ((const int *)&partial[n][i])[u];
            finish_cell(p, first_lane + n, first_unit + ITEM % ACROSS * 4 + u, vload8(0, total),
                        ACTIVATION_ARGUMENTS);
        }
}
