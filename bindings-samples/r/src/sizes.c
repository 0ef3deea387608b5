/* Refuses nested lists that are too large to walk. A list may hold one value many times, so a few
 * of R's objects can stand for more items than any machine holds. */
#include "binding.h"

enum { MOST_ITEMS = 1 << 28, REMEMBERED = 251 };

typedef struct tally {
    bool counts_vectors;
    /* The sizes of lists met before, by address. One that is forgotten is only counted again. */
    SEXP lists[REMEMBERED];
    int64_t sizes[REMEMBERED];
} tally;

static int64_t within_limit(int64_t size) {
    if (size > MOST_ITEMS)
        call_fail(TFFI_ERROR_LIMIT, "lists and vectors hold more than %d items in all", MOST_ITEMS);
    return size;
}

static int64_t size_of(SEXP x, tally *seen) {
    if (TYPEOF(x) != VECSXP) {
        bool is_items = seen->counts_vectors && Rf_isVectorAtomic(x) && XLENGTH(x) > 1 &&
                        TYPEOF(x) != RAWSXP && !Rf_isArray(x);
        return is_items ? XLENGTH(x) : 0;
    }
    if (seen->counts_vectors && Rf_inherits(x, "data.frame"))
        return 0;
    size_t place = (uintptr_t)x % REMEMBERED;
    if (seen->lists[place] == x)
        return seen->sizes[place];
    R_CheckStack();
    R_xlen_t count = XLENGTH(x);
    int64_t size = count + size_of(dict_keys(x), seen);
    for (R_xlen_t i = 0; i < count; i++)
        size = within_limit(size + size_of(VECTOR_ELT(x, i), seen));
    seen->lists[place] = x;
    return seen->sizes[place] = size;
}

void sizes_check(SEXP x) { size_of(x, &(tally){.counts_vectors = false}); }

void sizes_check_arguments(SEXP dots) {
    tally seen = {.counts_vectors = true};
    int64_t size = 0;
    for (SEXP cell = dots; cell != R_NilValue; cell = CDR(cell))
        size = within_limit(size + size_of(CAR(cell), &seen));
}
