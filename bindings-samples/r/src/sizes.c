/* Refuses nested lists that are too large to walk. A list may hold one value many times, so a few
 * of R's objects can stand for more items than any machine holds. */
#include "binding.h"

enum { MAX_ITEMS = 1 << 28, CACHE_SLOTS = 251 };

typedef struct size_cache {
    bool counts_vectors;
    /* The sizes of lists met before, by address. One that is evicted is counted again. */
    SEXP lists[CACHE_SLOTS];
    int64_t sizes[CACHE_SLOTS];
} size_cache;

static int64_t within_limit(int64_t size) {
    if (size > MAX_ITEMS)
        call_fail(TFFI_ERROR_LIMIT, "lists and vectors hold more than %d items in all", MAX_ITEMS);
    return size;
}

static int64_t size_of(SEXP x, size_cache *cache) {
    if (TYPEOF(x) != VECSXP) {
        bool is_items = cache->counts_vectors && Rf_isVectorAtomic(x) && XLENGTH(x) > 1 &&
                        TYPEOF(x) != RAWSXP && !Rf_isArray(x);
        return is_items ? XLENGTH(x) : 0;
    }
    if (cache->counts_vectors && Rf_inherits(x, "data.frame"))
        return 0;
    size_t place = (uintptr_t)x % CACHE_SLOTS;
    if (cache->lists[place] == x)
        return cache->sizes[place];
    R_CheckStack();
    R_xlen_t count = XLENGTH(x);
    int64_t size = count + size_of(dict_keys(x), cache);
    for (R_xlen_t i = 0; i < count; i++)
        size = within_limit(size + size_of(VECTOR_ELT(x, i), cache));
    cache->lists[place] = x;
    return cache->sizes[place] = size;
}

void sizes_check(SEXP x) { size_of(x, &(size_cache){.counts_vectors = false}); }

void sizes_check_arguments(SEXP dots) {
    size_cache cache = {.counts_vectors = true};
    int64_t size = 0;
    for (SEXP cell = dots; cell != R_NilValue; cell = CDR(cell))
        size = within_limit(size + size_of(CAR(cell), &cache));
}
