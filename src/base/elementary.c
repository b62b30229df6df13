#include "base/elementary.h"

#include <stdint.h>
#include <string.h>

/* ln 2 in two parts, of which the first has exact products with exponents. */
static const double LN2_HIGH = 0x1.62e42fee00000p-1;
static const double LN2_LOW = 0x1.a39ef35793c76p-33;

/* 2^n e^r, with |r| <= ln(2) / 2 and Taylor's series for e^r. */
double hm_exp64(double x)
{
    x = x < -700 ? -700 : x > 700 ? 700 : x;
    const int n = (int)(x * M_LOG2E + (x < 0 ? -.5 : .5));
    const double r = x - n * LN2_HIGH - n * LN2_LOW;
    double sum = 1;
#pragma GCC unroll 13
    for (int term = 13; term > 0; term--)
        sum = 1 + sum * (r * (1. / term));
    const uint64_t bits = (uint64_t)(1023 + n) << 52;
    double power = 0;
    memcpy(&power, &bits, sizeof power);
    return sum * power;
}

/* n ln 2 + ln m, with m within a factor sqrt(2) of 1 and ln m = 2 artanh((m - 1) / (m + 1)). */
double hm_log64(double x)
{
    int n = 0;
    double m = frexp(x, &n);
    if (m < M_SQRT1_2) {
        m *= 2;
        n--;
    }
    const double s = (m - 1) / (m + 1);
    double sum = 0;
#pragma GCC unroll 11
    for (int power = 21; power > 0; power -= 2)
        sum = 1. / power + sum * (s * s);
    return n * LN2_HIGH + (2 * s * sum + n * LN2_LOW);
}

double hm_softplus64(double x)
{
    return (x > 0 ? x : 0) + hm_log64(1 + hm_exp64(-fabs(x)));
}

void hm_log_sum_add(hm_log_sum *total, double term)
{
    const double negligible = 40; /* e^-40 is lost in a sum of at least 1 */
    if (total->sum == 0 || term > total->largest) {
        total->sum = 1 + total->sum * hm_exp64(total->largest - term);
        total->largest = term;
    } else if (term > total->largest - negligible) {
        total->sum += hm_exp64(term - total->largest);
    }
}

double hm_log_sum_value(hm_log_sum total)
{
    return total.largest + hm_log64(total.sum);
}

void hm_softmax64(float *inputs, size_t count)
{
    hm_log_sum total = {0};
    for (size_t i = 0; i < count; i++)
        hm_log_sum_add(&total, inputs[i]);
    const double log_total = hm_log_sum_value(total);
    for (size_t i = 0; i < count; i++)
        inputs[i] = (float)hm_exp64(inputs[i] - log_total);
}
