/* A plugin with one op, softplus, and its gradient. */
#include <math.h>
#include <torchffi_plugin.h>

/* log(1 + exp(beta x)) / beta, in a form that can't overflow. */
static double softplus_of(double x, double beta) {
    return (fmax(beta * x, 0) + log1p(exp(-fabs(beta * x)))) / beta;
}

/* The arguments arrive in the schema's order, with defaults filled in. */
static tffi_value softplus(tffi_job *job, const tffi_value *args) {
    double beta = args[1].real;
    if (!(beta > 0))
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "beta must be positive, not %g", beta);
    if (!TFFI_CALL(job, "is_floating_point", args[0]).integer)
        return TFFI_FAIL(job, TFFI_ERROR_TYPE, "softplus takes a floating tensor");

    /* Whatever the tensor's dtype, strides and device, this gives plain doubles. */
    tffi_array input = job->api->describe(job, args[0]);
    double *numbers = job->api->allocate(job, input.element_count, sizeof *numbers);
    job->api->copy_out(job, args[0], TFFI_FLOAT64, TFFI_ROW_MAJOR, numbers,
                       input.element_count * (int64_t)sizeof *numbers);
    if (job->status != TFFI_OK)
        return tffi_none();

    for (int64_t i = 0; i < input.element_count; i++)
        numbers[i] = softplus_of(numbers[i], beta);

    tffi_array output = {.size = sizeof output, .data = numbers, .dtype = TFFI_FLOAT64};
    output.shape = input.shape;
    output.rank = input.rank;
    tffi_value result = job->api->copy_in(job, &output, input.dtype);
    return TFFI_CALL(job, "to", result, tffi_tagged(TFFI_DEVICE, input.device));
}

/* Takes the result's gradient, then the op's arguments. Made of ops, it has a gradient too. */
static tffi_value softplus_backward(tffi_job *job, const tffi_value *args) {
    tffi_value gradient = args[0], self = args[1], beta = args[2];
    tffi_value slope = TFFI_CALL(job, "sigmoid", TFFI_CALL(job, "mul", self, beta));
    return TFFI_CALL(job, "mul", gradient, slope);
}

static const tffi_op_def ops[] = {
    {.schema = "example::softplus(Tensor self, float beta=1.0) -> Tensor",
     .kernel = softplus,
     .doc = "A smooth relu, which is sharper the larger beta is."},
    {0},
};

static const tffi_op_extras extras[] = {
    {.name = "example::softplus", .backward = softplus_backward},
    {0},
};

static void start(tffi_job *job) {
    job->api->define(job, ops);
    job->api->extend(job, extras);
}

TFFI_PLUGIN(start);
