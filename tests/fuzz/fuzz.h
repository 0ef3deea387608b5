/* What the fuzz targets share. Besides the sanitizers' checks, each has properties of its own. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "torchffi.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds, const char *property) {
    if (!holds) {
        fprintf(stderr, "broken property: %s\n", property);
        abort();
    }
}

/* The input after a prefix, in memory of just that size, so that a read past it is seen. */
static inline uint8_t *joined(const void *prefix, size_t prefix_size, const void *data,
                              size_t size) {
    uint8_t *bytes = malloc(prefix_size + size);
    require(bytes != NULL, "there is memory for the input");
    memcpy(bytes, prefix, prefix_size);
    memcpy(bytes + prefix_size, data, size);
    return bytes;
}

static inline char *as_text(const uint8_t *data, size_t size) {
    return (char *)joined(data, size, "", 1);
}

/* Also starts the runtime. */
static inline int64_t live_handles(void) {
    tffi_value count;
    require(tffi_call_op(NULL, "torchffi::live_handles", NULL, 0, &count) == TFFI_OK,
            "the runtime works");
    return count.integer;
}

static inline bool is_refusal(int32_t status) {
    return status == TFFI_ERROR_FORMAT || status == TFFI_ERROR_LIMIT;
}

/* A weight file loads or is refused as faulty, what is saved from it loads again, and a store can
 * look for tensors in it. */
static inline void check_weights(const uint8_t *data, size_t size, const char *format) {
    int64_t handles = live_handles();
    tffi_value loaded, saved = tffi_none(), again = tffi_none();
    tffi_value file = tffi_span(TFFI_BYTES, data, (int64_t)size);
    tffi_value unverified = tffi_named("verify", tffi_bool(false));
    int32_t status = tffi_call_op(NULL, "io::load", TFFI_ITEMS(file, unverified), &loaded);
    if (status != TFFI_OK)
        require(is_refusal(status), loaded.text);
    else if (!tffi_call_op(NULL, "io::save_bytes",
                           TFFI_ITEMS(loaded, tffi_named("format", tffi_string(format))), &saved))
        require(tffi_call_op(NULL, "io::load", &saved, 1, &again) == TFFI_OK, "a save loads");
    tffi_release(&again);
    tffi_call_op(NULL, "params::store", &loaded, status == TFFI_OK && loaded.kind == TFFI_DICT,
                 &again);
    tffi_release(&loaded);
    tffi_release(&saved);
    tffi_release(&again);
    require(live_handles() == handles, "no handle is left behind");
}

#endif
