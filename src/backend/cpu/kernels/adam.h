/* Adam's update of the weights, from stored pairs: update.h, a vector at a time. */
#ifndef HM_BACKEND_CPU_KERNELS_ADAM_H
#define HM_BACKEND_CPU_KERNELS_ADAM_H

#include "product.h"

INLINE floats flush(floats x, float least)
{
    return (floats)((ints)x & (((ints)x & INT32_MAX) >= (int32_t)hm_float_bits(least)));
}

INLINE floats reciprocal_root(floats x)
{
    floats r = (floats)(HM_ROOT_GUESS - ((uints)x >> 1));
    UNROLLED (step, 3)
        r = fused(.5F * r, fused(-x * r, r, all(1)), r);
    return r;
}

INLINE floats adam(hm_step step, floats gradient, floats *velocity, floats *square)
{
    const floats g = flush(gradient, HM_TINY_GRADIENT);
    *velocity = flush(fused(all(1.F - step.momentum), g, step.momentum * *velocity), HM_TINY);
    *square = flush(fused((1.F - HM_ADAM_MEMORY) * g, g, HM_ADAM_MEMORY * *square), HM_TINY_SQUARE);
    return flush(step.rate * (*velocity * reciprocal_root(*square + HM_ADAM_FLOOR)), HM_TINY);
}

INLINE floats pair_contrast(hm_step step, ints positive, ints negative)
{
    const floats per_positive = all(step.per_row[HM_POSITIVE] * (1.F / HM_BYTE_ONE));
    const floats per_negative = all(step.per_row[HM_NEGATIVE] * (1.F / HM_BYTE_ONE));
    if (hm_balanced(step))
        return to_floats(positive - negative) * per_positive;
    return fused(to_floats(positive), per_positive, -(to_floats(negative) * per_negative));
}

/* `first` is the index of the part's first weight. */
static void adapt_part(const hm_learning_job *job, part own, size_t first)
{
    const hm_rbm *rbm = job->rbm;
    const hm_step step = job->step;
    const size_t gap = rbm->stride[HM_HIDDEN] / WIDTH;
    const ints *positive = job->statistics->pairs.handle;
    const ints *negative = positive + rbm->stride[HM_VISIBLE] * gap;
    floats *weights = rbm->weights.handle;
    floats *velocities = rbm->velocities.handle;
    floats *squares = rbm->squares.handle;
    for (size_t row = 0; row < own.rows; row++)
        UNROLLED (v, HM_TILE / WIDTH) {
            const size_t at = first / WIDTH + row * gap + v;
            const floats gradient = fused(all(-step.decay), weights[at],
                                          pair_contrast(step, positive[at], negative[at]));
            weights[at] += adam(step, gradient, &velocities[at], &squares[at]);
        }
}

#endif
