/* Suggests the word that a user probably meant. It needs nothing from the library, so the command
 * compiles it too. */
#ifndef HM_BASE_SPELLING_H
#define HM_BASE_SPELLING_H

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { HM_WORD_SIZE = 32 };

/* Start with {.typed = ...}, pass each known word to hm_consider, then print `suggestion`. */
typedef struct {
    const char *typed;
    size_t distance;                    /* of the best word so far */
    char suggestion[HM_WORD_SIZE + 32]; /* " (did you mean ...?)", or empty if no word is close */
} hm_spelling;

static inline size_t hm_fewer(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`. Both are
 * shorter than HM_WORD_SIZE, and `b` is in lower case. */
static inline size_t hm_edit_distance(const char *a, size_t a_length, const char *b,
                                      size_t b_length)
{
    size_t edits[HM_WORD_SIZE][HM_WORD_SIZE] = {0}; /* between prefixes of these lengths */
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            const bool differs = tolower((unsigned char)a[i - 1]) != b[j - 1];
            edits[i][j] = hm_fewer(hm_fewer(edits[i - 1][j], edits[i][j - 1]) + 1,
                                   edits[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                edits[i][j] = hm_fewer(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    return edits[a_length][b_length];
}

/* A word is close if few edits reach it, or if one of the two holds the other, as "learning-rate"
 * holds "rate". `dashes` goes in front of it in the suggestion. */
static inline void hm_consider(hm_spelling *spelling, const char *dashes, const char *word)
{
    const size_t typed_length = strlen(spelling->typed);
    const size_t word_length = strlen(word);
    if (typed_length >= HM_WORD_SIZE || word_length >= HM_WORD_SIZE)
        return;
    const size_t distance = hm_edit_distance(spelling->typed, typed_length, word, word_length);
    const size_t shorter = hm_fewer(typed_length, word_length);
    const bool nested =
        shorter >= 3 && (strstr(word, spelling->typed) || strstr(spelling->typed, word));
    if (distance > (shorter + 1) / 3 && !nested)
        return;
    if (spelling->suggestion[0] && distance >= spelling->distance)
        return;
    spelling->distance = distance;
    snprintf(spelling->suggestion, sizeof spelling->suggestion, " (did you mean %s%s?)", dashes,
             word);
}

#endif
