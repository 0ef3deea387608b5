/* Normalization over batches, instances, groups, layers and neighbouring channels. */
#include "ops/functional/functional.h"

static bool has_one_position(const tffi_array *input) {
    for (int32_t dim = 2; dim < input->rank; dim++)
        if (input->shape[dim] != 1)
            return false;
    return true;
}

static void refuse_one_value(tffi_job *job, const tffi_array *input, const char *unit) {
    REFUSE(job, "a variance needs more than 1 value per %s, but the input's shape is %s", unit,
           inspect_shape_text(job, input));
}

static void check_batch(tffi_job *job, tffi_value *args) {
    enum { TRAINING = 5, EPS = 7 };
    if (args[EPS].real < 0 || (args[EPS].real == 0 && args[TRAINING].integer))
        REFUSE(job, "batch_norm: eps must be positive, or 0 outside training, but is %g",
               args[EPS].real);
    if (!args[TRAINING].integer)
        return;
    const tffi_array input = job->api->describe(job, args[0]);
    if (functional_size(&input, 0) == 1 && has_one_position(&input))
        refuse_one_value(job, &input, "channel when training");
}

static void check_instances(tffi_job *job, tffi_value *args) {
    enum { USE_INPUT_STATS = 5 };
    const tffi_array input = job->api->describe(job, args[0]);
    if (args[USE_INPUT_STATS].integer && has_one_position(&input))
        refuse_one_value(job, &input, "instance");
}

static void check_groups(tffi_job *job, tffi_value *args) {
    const tffi_array input = job->api->describe(job, args[0]);
    const int64_t groups = args[1].integer;
    if (input.rank < 2 || groups <= 0)
        REFUSE(job, "group_norm needs at least 2 dimensions and 1 group, not %d and %" PRId64,
               input.rank, groups);
    else if (has_one_position(&input) && input.element_count / groups == 1)
        refuse_one_value(job, &input, "group");
}

static tffi_value local_response_norm(tffi_job *job, const tffi_value *args) {
    enum { INPUT, SIZE, ALPHA, BETA, K };
    const tffi_array input = job->api->describe(job, args[INPUT]);
    const int64_t size = args[SIZE].integer;
    if (input.rank < 3 || size < 1)
        return REFUSE(job,
                      "local_response_norm needs 3 dimensions or more and a positive size, not %d "
                      "and %" PRId64,
                      input.rank, size);
    if (input.element_count == 0)
        return args[INPUT];
    /* The channels become a spatial dimension, for a pool to slide over. */
    tffi_value squares = TFFI_CALL(job, "mul", args[INPUT], args[INPUT]);
    squares = TFFI_CALL(job, "reshape", squares, INTS(job, input.shape[0], 1, input.shape[1], -1));
    squares = TFFI_CALL(job, "pad", squares, INTS(job, 0, 0, size / 2, (size - 1) / 2));
    const tffi_value stride = tffi_int(1);
    tffi_value mean = TFFI_CALL(job, "avg_pool2d", squares, INTS(job, size, 1), stride);
    mean = TFFI_CALL(job, "view", mean, inspect_ints(job, input.shape, input.rank));
    mean = TFFI_CALL(job, "add", TFFI_CALL(job, "mul", mean, args[ALPHA]), args[K]);
    return TFFI_CALL(job, "div", args[INPUT], TFFI_CALL(job, "pow", mean, args[BETA]));
}

static tffi_value normalize(tffi_job *job, const tffi_value *args) {
    enum { INPUT, P, DIM, EPS, OUTPUT };
    tffi_value length =
        TFFI_CALL(job, "linalg_vector_norm", args[INPUT], args[P], args[DIM], tffi_bool(1));
    const tffi_value operands[] = {args[INPUT], TFFI_CALL(job, "clamp_min", length, args[EPS]),
                                   tffi_named("out", args[OUTPUT])};
    return job->api->call(job, "div", operands, is_given(args[OUTPUT]) ? 3 : 2);
}

#define AFFINE "Tensor? weight=None, Tensor? bias=None, "
#define RUNNING "float momentum=0.1, float eps=1e-05) -> Tensor"

const tffi_op_def normalization_ops[] = {
    {WRAP(
        "batch_norm(Tensor input, Tensor? running_mean, Tensor? running_var, " AFFINE
        "bool training=False, " RUNNING,
        "Normalizes each channel by the running statistics, or in training by the batch's, which "
        "then update them.",
        "batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, True)",
        check_batch)},
    {WRAP(
        "instance_norm(Tensor input, Tensor? running_mean=None, Tensor? running_var=None, " AFFINE
        "bool use_input_stats=True, " RUNNING,
        "Normalizes each channel of each sample.",
        "instance_norm(input, weight, bias, running_mean, running_var, use_input_stats, momentum, "
        "eps, True)",
        check_instances)},
    {WRAP("group_norm(Tensor input, int num_groups, " AFFINE "float eps=1e-05) -> Tensor",
          "Normalizes each group of channels of each sample.", "group_norm", check_groups)},
    {WRAP("layer_norm(Tensor input, int[] normalized_shape, " AFFINE "float eps=1e-05) -> Tensor",
          "Normalizes over the last dimensions, which have this shape.", "layer_norm")},
    {WRAP("rms_norm(Tensor input, int[] normalized_shape, Tensor? weight=None, float? eps=None) "
          "-> Tensor",
          "Divides by the root mean square over the last dimensions.", "rms_norm")},
    {KERNEL("local_response_norm(Tensor input, int size, float alpha=0.0001, float beta=0.75, "
            "float k=1.0) -> Tensor",
            "Divides by a power of the mean square of `size` neighbouring channels.",
            local_response_norm)},
    {KERNEL("normalize(Tensor input, float p=2.0, int[1]? dim=1, float eps=1e-12, " OUT,
            "Divides by the p-norm along `dim`, or by `eps` where that is larger.", normalize),
     .roles = "dim=dim"},
    {0},
};
