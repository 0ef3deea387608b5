/* The state of the process: its seeds, and its memory when that runs out. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support.h"

SUITE(process);

/* The numbers are those of PyTorch's torch.manual_seed(seed); torch.rand(2). */
Test(process, a_seed_is_any_64_bits) {
    tffi_value large = tffi_tagged(TFFI_UINT, (int64_t)(UINT64_MAX - 4)), two = tffi_int(2);
    CALL("torchffi::manual_seed", large);
    ASSERT_ELEMENTS(CALL("rand", two), 0.9308151, 0.6607242);
    CALL("torchffi::manual_seed", tffi_int(-5));
    ASSERT_ELEMENTS(CALL("rand", two), 0.9308151, 0.6607242);
    tffi_value generator = CALL("torchffi::generator", large);
    ASSERT_ELEMENTS(CALL("rand", two, tffi_named("generator", generator)), 0.9308151, 0.6607242);
    CALL("torchffi::manual_seed", large, generator);
    ASSERT_ELEMENTS(CALL("rand", two, tffi_named("generator", generator)), 0.9308151, 0.6607242);

    FAILS(TFFI_ERROR_TYPE, "a seed must be an int", "torchffi::manual_seed", tffi_float(-5));
    tffi_context_set(cx, TFFI_WHOLE_FLOATS, 1);
    CALL("torchffi::manual_seed", tffi_float(-5));
    ASSERT_ELEMENTS(CALL("rand", two), 0.9308151, 0.6607242);
    FAILS(TFFI_ERROR_TYPE, "a seed must be an int", "torchffi::manual_seed", tffi_float(0.5));
    FAILS(TFFI_ERROR_TYPE, "a seed must be an int", "torchffi::generator", tffi_float(0x1p64));
}

static rlim_t mapped_bytes(void) {
    char pages[64];
    FILE *sizes = fopen("/proc/self/statm", "r");
    cr_assert(sizes && fgets(pages, sizeof pages, sizes) && fclose(sizes) == 0);
    return strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
}

/* Nothing writes to these tensors, so they take only addresses. */
Test(process, a_call_that_ran_out_of_memory_works_once_a_tensor_is_released) {
    const int64_t size = INT64_C(3) << 29;
    const tffi_value args[] = {tffi_int(size), tffi_named("dtype", tffi_dtype(TFFI_UINT8))};
    tffi_value garbage, result;
    cr_assert_eq(tffi_call_op(cx, "empty", args, 2, &garbage), TFFI_OK);
    struct rlimit limit;
    cr_assert_eq(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = mapped_bytes() + size / 2;
    cr_assert_eq(setrlimit(RLIMIT_AS, &limit), 0);

    int32_t status = tffi_call_op(cx, "empty", args, 2, &result);
    cr_assert(result.flags & TFFI_RETRY);
    failed(status, &result, TFFI_ERROR_MEMORY, "memory");
    tffi_release(&garbage);
    cr_assert_eq(describe(call("empty", args, 2)).element_count, size);
}
