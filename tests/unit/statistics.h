/* Measures of chance, in standard deviations. Seeds are fixed, so a test that passes always does.
 */
#ifndef HM_TESTS_STATISTICS_H
#define HM_TESTS_STATISTICS_H

#include <check.h>
#include <math.h>
#include <stddef.h>

/* Chance strays this far once in two million times. */
#define assert_by_chance(deviations) ck_assert_double_eq_tol(deviations, 0, 5)

static inline double binomial_deviations(double hits, double trials, double probability)
{
    return (hits - trials * probability) / sqrt(trials * probability * (1 - probability));
}

/* Wilson and Hilferty's cube root makes a chi-square nearly normal. */
static inline double chi_square_deviations(double chi_square, double freedom)
{
    const double variance = 2 / (9 * freedom);
    return (cbrt(chi_square / freedom) - (1 - variance)) / sqrt(variance);
}

/* Pearson's test that all bins are equally likely. */
static inline double uniformity_deviations(const double *counts, size_t bins)
{
    double expected = 0;
    for (size_t bin = 0; bin < bins; bin++)
        expected += counts[bin] / (double)bins;
    double chi_square = 0;
    for (size_t bin = 0; bin < bins; bin++)
        chi_square += (counts[bin] - expected) * (counts[bin] - expected) / expected;
    return chi_square_deviations(chi_square, (double)bins - 1);
}

/* Unlike fmax, this does not hide a NaN. */
static inline double worse(double worst, double error)
{
    return isnan(worst) || error < worst ? worst : error;
}

static inline double exact_sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static inline double exact_softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

#endif
