/* Products of real matrices on the tape. A crew's shares take turns with the terms, and then an
 * item finishes four neighbouring sums at a time. */
#include "cl/nvidia/tape_terms.cl"

typedef struct {
    IN_INSTRUCTION(hm_multiply_shape, shape);
    global const float *left, *right;
    global uint *amaxes;
    global float *outputs;
    global const float *biases, *values;
    global float *velocities, *squares;
    global long *pools;
} multiplication;

typedef struct {
    long2 shares[CREW_WARPS * 2 * SUMS_HALF(0, 0)];
    uint amaxes[CREW_WARPS];
    uint earlier; /* sections of the same sums */
} multiplication_memory;
FITS_A_CREW(multiplication_memory);

/* What the finish of four neighbouring outputs reads: biases and values, or weights, velocities and
 * squares. */
typedef float16 output_four;

HM_INLINE output_four fetch_four(const multiplication *m, const int finish, hm_strip p)
{
    const bool step = finish == HM_STEP_WEIGHTS;
    output_four four = 0.F;
    if (step || (finish == HM_FORWARD && m->biases))
        four.s0123 = *(global const float4 *)(step ? m->outputs + p.at : m->biases + p.bias);
    if (step || (finish != HM_INPUTS && m->values))
        four.s4567 = *(global const float4 *)((step ? m->velocities : m->values) + p.at);
    if (step && m->squares)
        four.s89ab = *(global const float4 *)(m->squares + p.at);
    return four;
}

/* Returns their amax. */
HM_INLINE uint finish_four(const multiplication *m, const hm_dense_shape *s, hm_strip p,
                           output_four four, float unit, long4 sums)
{
    if (hm_keeps_sums(s)) {
        UNROLLED_BELOW (i, p.count, 4)
            ((global long *)m->outputs)[hm_sum_place(s, p.row, p.column + i)] = sums[i];
        return 0;
    }
    float x[4];
    float first[4];
    float second[4];
    float squares[4];
    unpack4(x, convert_float4(sums));
    unpack4(first, four.s0123);
    unpack4(second, four.s4567);
    unpack4(squares, four.s89ab);
    const hm_dense_arrays arrays = {first, first, second, second, squares};
    uint amax = hm_finish_sums(s, arrays, unit, (hm_strip){p.row, p.column, 4}, x);
    const bool step = s->finish == HM_STEP_WEIGHTS;
    if (p.count == 4 && s->pitch % 4 == 0) {
        *(global float4 *)(m->outputs + p.at) = pack4(x);
        if (step)
            *(global float4 *)(m->velocities + p.at) = pack4(second);
        if (step && s->step.adam)
            *(global float4 *)(m->squares + p.at) = pack4(squares);
        return amax;
    }
    amax = 0;
    UNROLLED_BELOW (i, p.count, 4) {
        m->outputs[p.at + i] = x[i];
        if (step)
            m->velocities[p.at + i] = second[i];
        if (step && s->step.adam)
            m->squares[p.at + i] = squares[i];
        amax = hm_raise_amax(amax, x[i]);
    }
    return hm_holds_biases(s, p.row) ? 0 : amax;
}

/* Returns the amax of an item's outputs. Each four is fetched while the one before is finished. */
HM_INLINE uint finish_task(local const multiplication *instruction, const int finish,
                           uint first_row, uint first_column, local const long2 *shares)
{
    const multiplication m = {.outputs = instruction->outputs,
                              .biases = instruction->biases,
                              .values = instruction->values,
                              .velocities = instruction->velocities,
                              .squares = instruction->squares};
    hm_dense_shape s = instruction->shape.dense;
    s.finish = finish == HM_INPUTS && s.finish == HM_SUMS ? HM_SUMS : finish;
    const hm_warps warps = instruction->shape.warps;
    const uint across = ITEM & ((HM_SUM_COLUMNS / 4 << warps.across) - 1);
    const uint spacing = GROUP / (HM_SUM_COLUMNS / 4) >> warps.across;
    const uint column = first_column + 4 * across;
    const uint end = column < s.columns ? min(first_row + (HM_SUM_ROWS << warps.down), s.rows) : 0;
    hm_strip next = hm_strip_at(&s, first_row + (ITEM / (HM_SUM_COLUMNS / 4) >> warps.across),
                                column, min(s.columns - column, 4U));
    output_four fetched = next.row < end ? fetch_four(&m, finish, next) : 0.F;
    const float unit = hm_sum_unit(hm_range_of(s.left, instruction->amaxes),
                                   hm_range_of(s.right, instruction->amaxes));
    MEET();
    uint amax = 0;
#pragma unroll 1
    while (next.row < end) {
        const hm_strip own = next;
        const output_four four = fetched;
        next.row += spacing;
        next.at += spacing * s.pitch;
        if (next.row < end)
            fetched = fetch_four(&m, finish, next);
#define SHARE(i)                                                                                   \
    four_sums(shares + (i)*2 * SUMS_HALF(warps.across, warps.down), warps, own.row - first_row,    \
              across)
        long4 sums;
        ADD_SHARES(sums, place_of(warps).shares, SHARE)
        amax = max(amax, finish_four(&m, &s, own, four, unit, sums));
    }
    return amax;
}

/* Adds a section's sums to their pool, whose last word counts the sections. The last to come gets
 * the totals as its first share, and leaves the pool 0 again. The shares' padding comes along,
 * so the sums are unsigned. */
HM_INLINE bool pool_sums(global long *pool, uint sections, local multiplication_memory *memory)
{
    enum { SUMS = 4 * SUMS_HALF(0, 0), EACH = (SUMS + GROUP - 1) / GROUP };
    _Static_assert(SUMS < HM_POOL_WORDS, "a pool holds a share");
    local ulong *shares = (local ulong *)memory->shares;
    MEET();
    UNROLLED (i, EACH) {
        const uint at = min(i * GROUP + ITEM, SUMS - 1U);
        ulong sum = 0;
        UNROLLED (share, CREW_WARPS)
            sum += shares[share * SUMS + at];
        if (i * GROUP + ITEM < SUMS)
            add_to_long(pool + at, sum);
    }
    MEET();
    if (ITEM == 0)
        memory->earlier = count_round((global uint *)(pool + HM_POOL_WORDS - 1), sections);
    MEET();
    if (memory->earlier + 1 < sections)
        return false;
    long totals[EACH];
    UNROLLED (i, EACH)
        totals[i] = i * GROUP + ITEM < SUMS ? take_long(pool + i * GROUP + ITEM) : 0;
    UNROLLED (i, EACH)
        UNROLLED (share, CREW_WARPS)
            if (i * GROUP + ITEM < SUMS)
                shares[share * SUMS + i * GROUP + ITEM] = share ? 0 : totals[i];
    return true;
}

/* `finish` is HM_INPUTS for HM_SUMS too. */
HM_INLINE void multiply(local const multiplication *m, uint number, const int finish,
                        const int transposed, local multiplication_memory *memory, turn now)
{
    local const hm_dense_shape *s = &m->shape.dense;
    const hm_warps warps = m->shape.warps;
    const warp_place w = place_of(warps);
    const uint sections = finish == HM_FORWARD && !transposed ? m->shape.sections : 1;
    const uint share = number % sections * w.shares + w.share;
    number /= sections;
    const uint tasks_down = ((s->rows - 1) / HM_SUM_ROWS >> warps.down) + 1;
    const uint row = number % tasks_down * HM_SUM_ROWS << warps.down;
    const uint column = number / tasks_down * HM_SUM_COLUMNS << warps.across;
    const factor left = {m->left, s->left, s->rows};
    const factor right = {m->right, s->right, s->columns};
    const warp_product p = {
        left,     right,    row, column, share * HM_SUM_TERMS, sections * w.shares * HM_SUM_TERMS,
        s->terms, m->amaxes};
    sum_terms(p, transposed, m->shape.packed, warps,
              memory->shares + w.share * 2 * SUMS_HALF(warps.across, warps.down), now);
    if (sections > 1 && !pool_sums(m->pools + number * HM_POOL_WORDS, sections, memory))
        return;
    const uint amax = finish_task(m, finish, row, column, memory->shares);
    if (s->amax != HM_NO_AMAX)
        publish_amax(amax, memory->amaxes, m->amaxes + s->amax);
}
