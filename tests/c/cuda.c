/* CUDA: what works without a GPU, and what needs one. */
#include "support.h"

SUITE(cuda);

#define ON_GPU tffi_named("device", tffi_string("cuda"))

static bool has_gpu(void) { return call("cuda::is_available", NULL, 0).integer; }

Test(cuda, asking_for_a_gpu_that_is_not_there_is_a_clear_error) {
    if (has_gpu()) {
        FAILS(TFFI_ERROR_VALUE, "no cuda:127", "ones", tffi_int(1),
              tffi_named("device", tffi_string("cuda:127")));
        return;
    }
    cr_assert_eq(call("cuda::device_count", NULL, 0).integer, 0);
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "CUDA is not available", "ones", tffi_int(1), ON_GPU);
    FAILS(TFFI_ERROR_NOT_IMPLEMENTED, "CUDA is not available", "to", FLOATS(1),
          tffi_string("cuda:0"));
    const char *ops[] = {"cuda::synchronize", "cuda::stream", "cuda::memory_stats",
                         "cuda::empty_cache"};
    for (int i = 0; i < 4; i++)
        call_fails(TFFI_ERROR_NOT_IMPLEMENTED, "CUDA is not available", ops[i], NULL, 0);
}

Test(cuda, switches_change_one_at_a_time) {
    tffi_value options = CALL("cuda::options", tffi_named("cudnn_benchmark", tffi_bool(1)));
    cr_assert(field(options, "cudnn_benchmark").integer && !field(options, "matmul_tf32").integer);
    options = CALL("cuda::options", tffi_named("matmul_tf32", tffi_bool(1)));
    cr_assert(field(options, "cudnn_benchmark").integer && field(options, "matmul_tf32").integer);
    FAILS(TFFI_ERROR_VALUE, "not on CUDA", "cuda::set_stream",
          call("torchffi::default_stream", NULL, 0));
}

Test(cuda, a_gpu_computes_on_a_stream_and_its_bytes_are_counted) {
    if (!has_gpu())
        cr_skip_test("there is no GPU");
    tffi_value stream = call("cuda::stream", NULL, 0);
    CALL("cuda::set_stream", stream);
    tffi_value ones = CALL("ones", tffi_int(1 << 20), ON_GPU);
    cr_assert_eq(call("torchffi::live_bytes", NULL, 0).integer >> 20, 4);
    cr_assert_geq(field(call("cuda::memory_stats", NULL, 0), "allocated").integer, 4 << 20);
    tffi_value sum = CALL("sum", CALL("mul", ones, tffi_float(2)));
    CALL("cuda::synchronize", stream);
    CALL("cuda::set_stream", tffi_none());
    ASSERT_ELEMENTS(sum, 2 << 20);
    call("cuda::empty_cache", NULL, 0);
}
