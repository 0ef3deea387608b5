/* Activations, and the softmax family. */
#include "ops/functional/functional.h"

static void check_bounds(tffi_job *job, tffi_value *args) {
    if (inspect_real(args[1]) > inspect_real(args[2]))
        REFUSE(job, "min_val must not be greater than max_val");
}

static tffi_value tanhshrink(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "sub", args[0], TFFI_CALL(job, "tanh", args[0]));
}

static tffi_value softsign(tffi_job *job, const tffi_value *args) {
    tffi_value divisor = TFFI_CALL(job, "add", TFFI_CALL(job, "abs", args[0]), tffi_int(1));
    return TFFI_CALL(job, "div", args[0], divisor);
}

/* Without `dim`, the dimension of the channels is guessed from the rank. */
static void guess_dim(tffi_job *job, tffi_value *args) {
    if (is_given(args[1]))
        return;
    int32_t rank = job->api->describe(job, args[0]).rank;
    args[1] = tffi_int(rank == 2 || rank > 3);
    job->api->warn(job, "leaving the dimension of a softmax to be guessed is deprecated: give dim");
}

static void negate_and_guess_dim(tffi_job *job, tffi_value *args) {
    guess_dim(job, args);
    args[0] = TFFI_CALL(job, "neg", args[0]);
}

static tffi_value gumbel_softmax(tffi_job *job, const tffi_value *args) {
    enum { LOGITS, TAU, HARD, EPS, DIM };
    const tffi_value contiguous = tffi_named("memory_format", tffi_string("contiguous_format"));
    if (args[EPS].real != 1e-10)
        job->api->warn(job, "gumbel_softmax: eps is deprecated, and has no effect");
    tffi_value noise = TFFI_CALL(job, "empty_like", args[LOGITS], contiguous);
    noise = TFFI_CALL(job, "log_", TFFI_CALL(job, "exponential_", noise));
    tffi_value scaled =
        TFFI_CALL(job, "div", TFFI_CALL(job, "sub", args[LOGITS], noise), args[TAU]);
    tffi_value soft = TFFI_CALL(job, "softmax", scaled, args[DIM]);
    if (!args[HARD].integer)
        return soft;
    /* One-hot values, with the gradient of the soft ones. */
    tffi_value best = TFFI_CALL(job, "argmax", soft, args[DIM], tffi_bool(1));
    tffi_value hard = TFFI_CALL(job, "zeros_like", args[LOGITS], contiguous);
    TFFI_CALL(job, "scatter_", hard, args[DIM], best, tffi_float(1));
    return TFFI_CALL(job, "add", TFFI_CALL(job, "sub", hard, TFFI_CALL(job, "detach", soft)), soft);
}

#define SELF "Tensor(a!) input"
#define SAME ") -> Tensor(a!)"
#define BOUNDS "Scalar min_val=-1.0, Scalar max_val=1.0"
#define SLOPES "Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False"
#define SOFTMAX "(Tensor input, int? dim=None, int _stacklevel=3, ScalarType? dtype=None) -> Tensor"

const tffi_op_def activation_ops[] = {
    {WRAP("threshold(Tensor input, Scalar threshold, Scalar value, " INPLACE,
          "Puts `value` wherever the input isn't above `threshold`.", "threshold")},
    {WRAP("threshold_(" SELF ", Scalar threshold, Scalar value" SAME, "threshold, in place.",
          "threshold_")},
    {WRAP("relu(Tensor input, " INPLACE, "max(0, x).", "relu")},
    {WRAP("relu_(" SELF SAME, "relu, in place.", "relu_")},
    {WRAP("relu6(Tensor input, " INPLACE, "min(max(0, x), 6).", "relu6")},
    {WRAP("hardtanh(Tensor input, " BOUNDS ", " INPLACE, "Clamps the input between two bounds.",
          "hardtanh", check_bounds)},
    {WRAP("hardtanh_(" SELF ", " BOUNDS SAME, "hardtanh, in place.", "hardtanh_")},
    {WRAP("elu(Tensor input, Scalar alpha=1.0, " INPLACE, "x above 0, and else alpha (exp(x) - 1).",
          "elu")},
    {WRAP("elu_(" SELF ", Scalar alpha=1, Scalar scale=1, Scalar input_scale=1" SAME,
          "elu, in place.", "elu_")},
    {WRAP("selu(Tensor input, " INPLACE, "elu with the constants that make it self-normalizing.",
          "selu")},
    {WRAP("selu_(" SELF SAME, "selu, in place.", "selu_")},
    {WRAP("celu(Tensor input, Scalar alpha=1.0, " INPLACE,
          "x above 0, and else alpha (exp(x / alpha) - 1).", "celu")},
    {WRAP("celu_(" SELF ", Scalar alpha=1.0" SAME, "celu, in place.", "celu_")},
    {WRAP("leaky_relu(Tensor input, Scalar negative_slope=0.01, " INPLACE,
          "x above 0, and else x times `negative_slope`.", "leaky_relu")},
    {WRAP("leaky_relu_(" SELF ", Scalar negative_slope=0.01" SAME, "leaky_relu, in place.",
          "leaky_relu_")},
    {WRAP("prelu(Tensor input, Tensor weight) -> Tensor",
          "leaky_relu with a learnt slope, or one for each channel.", "prelu")},
    {WRAP("rrelu(Tensor input, " SLOPES ", " INPLACE,
          "leaky_relu with random slopes in training, and else their mean.", "rrelu")},
    {WRAP("rrelu_(" SELF ", " SLOPES ", Generator? generator=None" SAME, "rrelu, in place.",
          "rrelu_")},
    {WRAP("glu(Tensor input, int dim=-1) -> Tensor",
          "The first half along `dim`, times the sigmoid of the second.", "glu"),
     .roles = "dim=dim"},
    {WRAP("gelu(Tensor input, *, str approximate=\"none\", " OUT,
          "x times the normal distribution function, or its \"tanh\" approximation.", "gelu")},
    {WRAP("silu(Tensor input, " INPLACE, "x sigmoid(x).", "silu")},
    {WRAP("mish(Tensor input, " INPLACE, "x tanh(softplus(x)).", "mish")},
    {WRAP("hardswish(Tensor input, " INPLACE, "x hardsigmoid(x).", "hardswish")},
    {WRAP("hardsigmoid(Tensor input, " INPLACE, "x / 6 + 1 / 2, clamped between 0 and 1.",
          "hardsigmoid")},
    {WRAP("sigmoid(Tensor input) -> Tensor", "1 / (1 + exp(-x)).", "sigmoid")},
    {WRAP("logsigmoid(Tensor input, *, " OUT, "The logarithm of the sigmoid.", "log_sigmoid")},
    {WRAP("tanh(Tensor input) -> Tensor", "The hyperbolic tangent.", "tanh")},
    {WRAP("softplus(Tensor input, Scalar beta=1, Scalar threshold=20, *, " OUT,
          "log(1 + exp(beta x)) / beta, or x where beta x is above `threshold`.", "softplus")},
    {WRAP("hardshrink(Tensor input, Scalar lambd=0.5, *, " OUT,
          "0 within `lambd` of 0, and else x.", "hardshrink")},
    {WRAP("softshrink(Tensor input, Scalar lambd=0.5, *, " OUT,
          "Moves x towards 0 by at most `lambd`.", "softshrink")},
    {KERNEL("tanhshrink(Tensor input) -> Tensor", "x - tanh(x).", tanhshrink)},
    {KERNEL("softsign(Tensor input) -> Tensor", "x / (1 + |x|).", softsign)},
    {WRAP("softmax" SOFTMAX, "exp(x), scaled to sum to 1 along `dim`.",
          "softmax(input, dim, dtype)", guess_dim),
     .roles = "dim=dim"},
    {WRAP("softmin" SOFTMAX, "The softmax of -x.", "softmax(input, dim, dtype)",
          negate_and_guess_dim),
     .roles = "dim=dim"},
    {WRAP("log_softmax" SOFTMAX, "The logarithm of the softmax.", "log_softmax(input, dim, dtype)",
          guess_dim),
     .roles = "dim=dim"},
    {KERNEL("gumbel_softmax(Tensor logits, Any tau=1, bool hard=False, float eps=1e-10, "
            "int dim=-1) -> Tensor",
            "A differentiable draw from the logits, which is one-hot if `hard`.", gumbel_softmax),
     .roles = "dim=dim"},
    {0},
};
