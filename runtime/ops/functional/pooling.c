/* Pooling over 1, 2 or 3 spatial dimensions, and its inverse. A kernel's data is that count. */
#include <math.h>

#include "ops/functional/functional.h"

/* In an adaptive pool's output size, None keeps the input's. */
static void complete_sizes(tffi_job *job, tffi_value *args) {
    const tffi_array input = job->api->describe(job, args[0]);
    const tffi_value given = args[1];
    if (input.rank <= given.count)
        REFUSE(job, "the input must have at least %" PRId64 " dimensions, not %d", given.count + 1,
               input.rank);
    args[1] = inspect_new_list(job, given.count);
    for (int64_t i = 0; i < args[1].count; i++)
        args[1].items[i] = is_given(given.items[i])
                               ? inspect_item(given, i)
                               : tffi_int(input.shape[input.rank - given.count + i]);
}

static tffi_value fractional_max_pool(tffi_job *job, const tffi_value *args) {
    enum { INPUT, KERNEL_SIZE, OUTPUT_SIZE, OUTPUT_RATIO, RETURN_INDICES, SAMPLES };
    const int32_t dims = *(const int32_t *)job->data;
    const tffi_array input = job->api->describe(job, args[INPUT]);
    tffi_value sizes = args[OUTPUT_SIZE], samples = args[SAMPLES];
    if (!is_given(sizes) && !is_given(args[OUTPUT_RATIO]))
        return REFUSE(job, "a fractional max pool needs output_size or output_ratio");
    if (!is_given(sizes))
        sizes = functional_scale_sizes(
            job, "output_ratio", functional_expand(job, "output_ratio", args[OUTPUT_RATIO], dims),
            &input);
    if (!is_given(samples)) {
        int64_t batch = input.rank == dims + 1 ? 1 : functional_size(&input, 0);
        samples = TFFI_CALL(job, "rand", INTS(job, batch, functional_size(&input, -dims - 1), dims),
                            tffi_named("dtype", tffi_dtype(input.dtype)),
                            tffi_named("device", tffi_tagged(TFFI_DEVICE, input.device)));
    }
    return TFFI_CALL(job, dims == 2 ? "fractional_max_pool2d" : "fractional_max_pool3d",
                     args[INPUT], args[KERNEL_SIZE], sizes, samples);
}

static tffi_value lp_pool(tffi_job *job, const tffi_value *args) {
    enum { INPUT, NORM_TYPE, KERNEL_SIZE, STRIDE, CEIL_MODE };
    static const char *const maxima[] = {"max_pool1d", "max_pool2d", "max_pool3d"};
    static const char *const means[] = {"avg_pool1d", "avg_pool2d", "avg_pool3d"};
    const int32_t dims = *(const int32_t *)job->data;
    const double order = inspect_real(args[NORM_TYPE]);
    const tffi_value kernel = functional_expand(job, "kernel_size", args[KERNEL_SIZE], dims);
    const tffi_value stride = is_given(args[STRIDE]) ? args[STRIDE] : kernel;
    const tffi_value ceil_mode = tffi_named("ceil_mode", args[CEIL_MODE]);
    if (order == 0)
        return REFUSE(job, "norm_type must not be 0");
    if (isinf(order)) {
        tffi_value sizes = TFFI_CALL(job, "abs", args[INPUT]);
        sizes = order < 0 ? TFFI_CALL(job, "neg", sizes) : sizes;
        sizes = TFFI_CALL(job, maxima[dims - 1], sizes, kernel, stride, ceil_mode);
        return order < 0 ? TFFI_CALL(job, "neg", sizes) : sizes;
    }
    double volume = 1;
    for (int64_t i = 0; i < kernel.count; i++)
        volume *= (double)kernel.items[i].integer;
    tffi_value powers = TFFI_CALL(job, "pow", args[INPUT], args[NORM_TYPE]);
    tffi_value mean = TFFI_CALL(job, means[dims - 1], powers, kernel, stride, ceil_mode);
    /* This keeps the value, but makes the gradient 0 at 0, where that of the root is infinite. */
    mean = TFFI_CALL(job, "mul", TFFI_CALL(job, "sign", mean),
                     TFFI_CALL(job, "relu", TFFI_CALL(job, "abs", mean)));
    return TFFI_CALL(job, "pow", TFFI_CALL(job, "mul", mean, tffi_float(volume)),
                     tffi_float(1 / order));
}

/* The size that was pooled is known only to within a stride. None stands for the smallest. */
static tffi_value unpooled_size(tffi_job *job, int64_t pooled, int64_t kernel, int64_t stride,
                                int64_t padding, tffi_value wanted) {
    double size = (double)(pooled - 1) * (double)stride + (double)kernel - 2 * (double)padding;
    if (is_given(wanted) && fabs((double)wanted.integer - size) >= (double)stride)
        return REFUSE(job,
                      "output_size has %" PRId64 " where it must lie strictly between %g and %g",
                      wanted.integer, size - (double)stride, size + (double)stride);
    size = is_given(wanted) ? (double)wanted.integer : size;
    return size >= 0 && size < 0x1p63
               ? tffi_int((int64_t)size)
               : REFUSE(job, "an unpooled size must be non-negative and fit an int, but is %g",
                        size);
}

static tffi_value max_unpool(tffi_job *job, const tffi_value *args) {
    enum { INPUT, INDICES, KERNEL_SIZE, STRIDE, PADDING, OUTPUT_SIZE };
    const int32_t dims = *(const int32_t *)job->data;
    const tffi_array input = job->api->describe(job, args[INPUT]);
    const tffi_value kernel = functional_expand(job, "kernel_size", args[KERNEL_SIZE], dims);
    const tffi_value padding = functional_expand(job, "padding", args[PADDING], dims);
    const tffi_value stride =
        is_given(args[STRIDE]) ? functional_expand(job, "stride", args[STRIDE], dims) : kernel;
    const tffi_value wanted = args[OUTPUT_SIZE];
    if (is_given(wanted) && wanted.count != dims && wanted.count != dims + 2)
        REFUSE(job, "output_size must have %d or %d items, not %" PRId64, dims, dims + 2,
               wanted.count);
    tffi_value sizes[MAX_SPATIAL_DIMS] = {[1] = tffi_int(1)};
    for (int32_t i = 0; i < dims && !job->status; i++)
        sizes[i] = unpooled_size(job, functional_size(&input, i - dims), kernel.items[i].integer,
                                 stride.items[i].integer, padding.items[i].integer,
                                 is_given(wanted) ? wanted.items[wanted.count - dims + i] : wanted);
    if (dims == 3)
        return TFFI_CALL(job, "max_unpool3d", args[INPUT], args[INDICES], tffi_list(sizes, 3),
                         stride, padding);
    if (dims == 2)
        return TFFI_CALL(job, "max_unpool2d", args[INPUT], args[INDICES], tffi_list(sizes, 2));
    const tffi_value last = tffi_int(-1);
    tffi_value column =
        TFFI_CALL(job, "max_unpool2d", TFFI_CALL(job, "unsqueeze", args[INPUT], last),
                  TFFI_CALL(job, "unsqueeze", args[INDICES], last), tffi_list(sizes, 2));
    return TFFI_CALL(job, "squeeze", column, last);
}

/* clang-format off */
#define WINDOW(n) "int[" #n "] kernel_size, int[" #n "]? stride=None, "
#define PADDED_WINDOW(n) WINDOW(n) "int[" #n "] padding=0, "
#define WINDOW_CALL "(input, kernel_size, stride or kernel_size, padding, "
#define AVERAGE "bool ceil_mode=False, bool count_include_pad=True"
#define AVERAGE_CALL WINDOW_CALL "ceil_mode, count_include_pad"
#define MAXIMUM(n) \
    "(Tensor input, " PADDED_WINDOW(n) "int[" #n "] dilation=1, bool ceil_mode=False, " \
    "bool return_indices=False)"
#define ADAPTIVE(n) "(Tensor input, int?[" #n "] output_size"
#define FRACTIONAL(n) \
    "(Tensor input, int[" #n "] kernel_size, int[" #n "]? output_size=None, " \
    "Any output_ratio=None, bool return_indices=False, Tensor? _random_samples=None)"

/* A max pool gives its maxima, or a named tuple of them and their indices. */
#define MAXIMA(name, parameters, text, ...) \
    {WRAP(name parameters " -> Any", text " With `return_indices`, also their places.", \
         __VA_ARGS__), .roles = "-> indices=index"}
#define WITH_INDICES(kind, name, parameters, ...) \
    kind(name "_with_indices" parameters " -> (Tensor output, Tensor indices)", \
         name ", with the places of the maxima in the flattened spatial dimensions.", \
         __VA_ARGS__), .roles = "-> plain index"

#define POOLS(n) \
    MAXIMA("max_pool" #n "d", MAXIMUM(n), "The maxima of sliding windows.", \
           "max_pool" #n "d" WINDOW_CALL "dilation, ceil_mode)"), \
    {WITH_INDICES(WRAP, "max_pool" #n "d", MAXIMUM(n), \
                  "max_pool" #n "d_with_indices" WINDOW_CALL "dilation, ceil_mode)")}, \
    MAXIMA("adaptive_max_pool" #n "d", ADAPTIVE(n) ", bool return_indices=False)", \
           "The maxima of windows that give this size.", "adaptive_max_pool" #n "d [0]", \
           complete_sizes), \
    {WITH_INDICES(WRAP, "adaptive_max_pool" #n "d", ADAPTIVE(n) ", bool return_indices=False)", \
                  "adaptive_max_pool" #n "d", complete_sizes)}, \
    {WRAP("adaptive_avg_pool" #n "d" ADAPTIVE(n) ") -> Tensor", \
         "The means of windows that give this size.", "adaptive_avg_pool" #n "d", \
         complete_sizes)}, \
    {KERNEL("lp_pool" #n "d(Tensor input, Scalar norm_type, " WINDOW(n) \
            "bool ceil_mode=False) -> Tensor", "The p-norms of sliding windows.", lp_pool), \
     .data = &(int32_t){n}}, \
    {KERNEL("max_unpool" #n "d(Tensor input, Tensor indices, " PADDED_WINDOW(n) \
            "int[]? output_size=None) -> Tensor", \
            "Puts a max pool's maxima back in their places, among zeros.", max_unpool), \
     .data = &(int32_t){n}, .roles = "indices=index"}

/* These exist only for 2 and 3 dimensions. */
#define WIDE_POOLS(n) \
    {WRAP("avg_pool" #n "d(Tensor input, " PADDED_WINDOW(n) AVERAGE \
         ", int? divisor_override=None, *, " OUT, "The means of sliding windows.", \
         "avg_pool" #n "d" AVERAGE_CALL ", divisor_override, out=out)")}, \
    MAXIMA("fractional_max_pool" #n "d", FRACTIONAL(n), "The maxima of windows at random steps.", \
           "functional::fractional_max_pool" #n "d_with_indices(input, kernel_size, output_size, " \
           "output_ratio, True, _random_samples)[0]"), \
    {WITH_INDICES(KERNEL, "fractional_max_pool" #n "d", FRACTIONAL(n), fractional_max_pool), \
     .data = &(int32_t){n}}
/* clang-format on */

const tffi_op_def pooling_ops[] = {
    {WRAP("avg_pool1d(Tensor input, " PADDED_WINDOW(1) AVERAGE ") -> Tensor",
          "The means of sliding windows.", "avg_pool1d" AVERAGE_CALL ")")},
    POOLS(1),
    POOLS(2),
    POOLS(3),
    WIDE_POOLS(2),
    WIDE_POOLS(3),
    {0},
};
