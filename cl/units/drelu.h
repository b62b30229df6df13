/* Double rectified linear units (Tubiana, Cocco and Monasson, 2019), with the energy
 *     U(h) = gamma h^2 / 2 + threshold |h|
 * and one gamma for h > 0 and another for h < 0. Given its input x, either half is a standard
 * normal number beyond the cut z = (threshold -+ x) / sqrt(gamma), less z, over sqrt(gamma). The
 * cumulant is the log of the integral of e^(x h - U) / sqrt(2 pi), as a Gaussian unit's is. */
#ifndef HM_UNITS_DRELU_H
#define HM_UNITS_DRELU_H

#include "cl/shared/block.h"

enum { HM_GAMMA_ABOVE, HM_GAMMA_BELOW, HM_THRESHOLD, HM_DRELU_ROWS }; /* its shape */

#define HM_LEAST_GAMMA .05F
#define HM_MOST_GAMMA 1000.F
#define HM_LOG_ROOT_2_PI .918938533F

/* The normal distribution beyond a cut z, with t for the excess over z. */
typedef struct {
    float log_mills; /* of the integral of e^(-z t - t^2 / 2) */
    float log_mass;  /* of its probability */
    float outside;   /* 1 - that probability */
    float mean;      /* of t */
} hm_tail;

/* The mean beyond |z| is a polynomial, within 1e-6 of itself, and Mills's ratio 1 / (|z| + mean).
 */
HM_INLINE hm_tail hm_tail_beyond(float z)
{
    const float size = fabsf(z);
    const float u = 4.F * hm_reciprocal(4.F + size);
    const float x = fmaf(2.F, u, -1.F);
    float p = fmaf(-.000878487896F, x, -.00101798476F);
    p = fmaf(fmaf(p, x, .00425647837F), x, .0077552926F);
    p = fmaf(fmaf(p, x, -.00804622647F), x, -.0344900362F);
    p = fmaf(fmaf(p, x, -.0169439739F), x, .100480332F);
    const float mean = u * fmaf(fmaf(p, x, .295554245F), x, .451214473F);
    const float log_density = fmaf(-.5F * z, z, -HM_LOG_ROOT_2_PI);
    const float density = hm_exp(log_density);
    const float lesser = density * hm_reciprocal(size + mean);
    const float rest = 1.F - lesser;
    const float logarithm = hm_log(z < 0.F ? rest : size + mean);
    const float inner_mean = fmaf(density, hm_reciprocal(rest), size);
    const hm_tail tail = {z < 0.F ? logarithm - log_density : -logarithm,
                          z < 0.F ? logarithm : log_density - logarithm, z < 0.F ? lesser : rest,
                          z < 0.F ? inner_mean : mean};
    return tail;
}

/* The excess t that a share `uniform` of the tail passes, within 1e-4. The quantile is a polynomial
 * in the lesser of the masses on its two sides. Far tails differ only in scale. */
HM_INLINE float hm_tail_excess(float z, float uniform)
{
    const float cut = z < 40.F ? z : 40.F;
    const hm_tail tail = hm_tail_beyond(cut);
    const float log_beyond = tail.log_mass + hm_log(uniform);
    const float log_before = hm_log(fmaf(uniform, tail.outside, 1.F - uniform));
    const bool upper = log_beyond < log_before;
    const float square = hm_clamp(-2.F * (upper ? log_beyond : log_before), 1.F, 4096.F);
    const float root = square * hm_reciprocal_root(square);
    const float w = hm_reciprocal_root(root);
    float p = fmaf(-.896825219F, w, 4.01870413F);
    p = fmaf(fmaf(p, w, -7.97911026F), w, 9.59123128F);
    p = fmaf(fmaf(p, w, -7.97242538F), w, 4.24392089F);
    const float size = root - fmaf(fmaf(p, w, .272124377F), w, -.007576052F);
    const float excess = (upper ? size : -size) - cut;
    const float shrinking = 40.F * hm_reciprocal(z < 40.F ? 40.F : z);
    return (excess > 0.F ? excess : 0.F) * shrinking;
}

/* One half of a unit, given its input. The log is of its integral, and the size its mean |h|. */
typedef struct {
    float cut, log, size;
} hm_half;

/* `sign` is -1 for the half above 0, and `width` is 1 / sqrt(gamma). */
HM_INLINE hm_half hm_drelu_half(float input, float threshold, float sign, float width,
                                float log_width)
{
    const float cut = hm_clamp(fmaf(sign, input, threshold) * width, -0x1p20F, 0x1p20F);
    const hm_tail tail = hm_tail_beyond(cut);
    const hm_half part = {cut, tail.log_mills + log_width, tail.mean * width};
    return part;
}

/* It draws twice: a half, and a value in it. */
HM_INLINE float hm_drelu_value(hm_half above, hm_half below, const float widths[2], float choice,
                               float uniform, float *mean)
{
    const float odds = hm_exp(hm_clamp(below.log - above.log, -40.F, 40.F));
    const float chance = hm_reciprocal(1.F + odds);
    const bool up = choice < chance;
    *mean = chance * fmaf(-odds, below.size, above.size);
    return hm_tail_excess(up ? above.cut : below.cut, uniform) * (up ? widths[0] : -widths[1]);
}

HM_INLINE float hm_drelu_draw_one(float input, HM_GLOBAL const float *shape, size_t stride,
                                  float choice, float uniform, float *mean)
{
    const float threshold = shape[HM_THRESHOLD * stride];
    const float widths[2] = {hm_reciprocal_root(shape[0]), hm_reciprocal_root(shape[stride])};
    return hm_drelu_value(hm_drelu_half(input, threshold, -1.F, widths[0], hm_log(widths[0])),
                          hm_drelu_half(input, threshold, 1.F, widths[1], hm_log(widths[1])),
                          widths, choice, uniform, mean);
}

/* A unit in the chains of a lane, with the half above 0 first. */
typedef struct {
    float widths[2];
    float cuts[2][HM_LANE], logs[2][HM_LANE], sizes[2][HM_LANE];
} hm_halves;

/* These loops are too long to unroll. */
HM_INLINE void hm_drelu_halves(const hm_block_job *job, uint32_t lane, size_t unit,
                               hm_halves *halves)
{
    const size_t stride = job->shape.stride;
    const float threshold = job->unit_shapes[HM_THRESHOLD * stride + unit];
    float inputs[HM_LANE];
    hm_cell_inputs(job, lane, unit, inputs);
    for (size_t i = 0; i < 2; i++) {
        const float width = halves->widths[i] =
            hm_reciprocal_root(job->unit_shapes[i * stride + unit]);
        const float log_width = hm_log(width);
        const float sign = i ? 1.F : -1.F;
        HM_EACH_CHAIN_ROLLED (chain) {
            const hm_half part = hm_drelu_half(inputs[chain], threshold, sign, width, log_width);
            halves->cuts[i][chain] = part.cut;
            halves->logs[i][chain] = part.log;
            halves->sizes[i][chain] = part.size;
        }
    }
}

HM_INLINE uint32_t hm_drelu_draw(const hm_block_job *job, uint32_t lane, uint32_t item)
{
    const size_t unit = job->shape.block.first + item;
    hm_halves h;
    float means[HM_LANE];
    float choices[HM_LANE];
    float values[HM_LANE];
    hm_drelu_halves(job, lane, unit, &h);
    hm_cell_uniforms(job, lane, unit, choices);
    hm_cell_uniforms(job, lane, unit, values);
    const float widths[2] = {h.widths[0], h.widths[1]};
    HM_EACH_CHAIN_ROLLED (chain) {
        const hm_half above = {h.cuts[0][chain], h.logs[0][chain], h.sizes[0][chain]};
        const hm_half below = {h.cuts[1][chain], h.logs[1][chain], h.sizes[1][chain]};
        values[chain] =
            hm_drelu_value(above, below, widths, choices[chain], values[chain], &means[chain]);
    }
    return hm_store_values(job, lane, unit, values, means);
}

HM_INLINE void hm_drelu_cumulant(const hm_block_job *job, uint32_t lane, uint32_t item,
                                 float terms[HM_LANE])
{
    hm_halves halves;
    hm_drelu_halves(job, lane, job->shape.block.first + item, &halves);
    HM_EACH_CHAIN_ROLLED (chain) {
        const float above = halves.logs[0][chain];
        const float below = halves.logs[1][chain];
        terms[chain] = (above > below ? above : below) + hm_log1p(hm_exp(-fabsf(above - below))) -
                       HM_LOG_ROOT_2_PI;
    }
}

/* The threshold and the gammas' ratio follow the likelihood. Their common scale could move to the
 * weights without changing the model, so it holds the variance on the data at 1 instead. The
 * ratio takes what is left of the slopes, once each half has had its share of the scale's. */
HM_INLINE void hm_drelu_reshape(hm_half_moments data, hm_half_moments chains, float variance,
                                float rate, HM_GLOBAL float *shape, size_t stride)
{
    float slopes[2];
    for (size_t i = 0; i < 2; i++)
        slopes[i] = .5F * shape[i * stride] * (chains.squares[i] - data.squares[i]);
    const float share = data.squares[0] * hm_reciprocal(data.squares[0] + data.squares[1] + 1e-9F);
    const float tilt = hm_clamp(2.F * fmaf(-share, slopes[0] + slopes[1], slopes[0]), -2.F, 2.F);
    const float excess = hm_clamp(variance - 1.F, -1.F, 4.F);
    for (size_t i = 0; i < 2; i++) {
        const float gamma = shape[i * stride];
        shape[i * stride] = hm_clamp(fmaf(gamma, rate * (excess + (i ? -tilt : tilt)), gamma),
                                     HM_LEAST_GAMMA, HM_MOST_GAMMA);
    }
    const float pull = (chains.sizes[0] + chains.sizes[1]) - (data.sizes[0] + data.sizes[1]);
    shape[HM_THRESHOLD * stride] =
        hm_flush(fmaf(2.F * rate, pull, shape[HM_THRESHOLD * stride]), HM_TINY);
}

#endif
