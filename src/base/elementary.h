/* Elementary functions in double precision, with the same bits on every system, which libm's do not
 * promise. They are within 1e-15 of their results' size. */
#ifndef HM_BASE_ELEMENTARY_H
#define HM_BASE_ELEMENTARY_H

#include <math.h>
#include <stddef.h>

/* x is held between -700 and 700. */
double hm_exp64(double x);
/* For x > 0. */
double hm_log64(double x);
/* ln(1 + e^x), within 1e-15 of the larger of 1 and itself. */
double hm_softplus64(double x);

/* The log of a sum of exponentials, a term at a time. Start from a zeroed one. */
typedef struct {
    double largest, sum; /* of e^(term - largest) */
} hm_log_sum;

void hm_log_sum_add(hm_log_sum *total, double term);
double hm_log_sum_value(hm_log_sum total);

/* Replaces inputs by their softmax. */
void hm_softmax64(float *inputs, size_t count);

#endif
