/* Dropout, of elements and of whole channels. */
#include "ops/functional/functional.h"

enum { INPUT, P, TRAINING, IN_PLACE };

static void check_probability(tffi_job *job, tffi_value *args) {
    if (args[P].real < 0 || args[P].real > 1)
        REFUSE(job, "a dropout probability must be between 0 and 1, not %g", args[P].real);
}

/* The job's data is the count of spatial dimensions. */
static tffi_value drop_channels(tffi_job *job, const tffi_value *args) {
    int32_t dims = *(const int32_t *)job->data, rank = job->api->describe(job, args[INPUT]).rank;
    check_probability(job, (tffi_value[]){args[INPUT], args[P]});
    if (rank != dims + 1 && rank != dims + 2) {
        tffi_value problem =
            job->api->format(job,
                             "dropout%dd expects an input of %d or %d dimensions, not %d: use "
                             "dropout, or the one for the input's spatial dimensions",
                             dims, dims + 1, dims + 2, rank);
        if (dims == 1)
            TFFI_FAIL(job, TFFI_ERROR_RUNTIME, "%s", problem.text);
        else if (!job->status)
            job->api->warn(job, problem.text);
    }
    if (dims == 2 && rank == 3)
        job->api->warn(job, "dropout2d takes an input of 3 dimensions as (batch, channel, length). "
                            "PyTorch will change that, so use dropout1d");

    const bool adds_batch = dims != 2 && rank != dims + 2;
    tffi_value batch =
        adds_batch ? TFFI_CALL(job, "unsqueeze", args[INPUT], tffi_int(0)) : args[INPUT];
    batch = TFFI_CALL(job, args[IN_PLACE].integer ? "feature_dropout_" : "feature_dropout", batch,
                      args[P], args[TRAINING]);
    if (args[IN_PLACE].integer)
        return args[INPUT];
    return adds_batch ? TFFI_CALL(job, "squeeze", batch, tffi_int(0)) : batch;
}

#define OPTIONS(training) "(Tensor input, float p=0.5, bool training=" training ", " INPLACE
#define CHANNELS(dims)                                                                             \
    KERNEL("dropout" #dims "d" OPTIONS("True"), "dropout of whole channels.", drop_channels),      \
        .data = &(int32_t) {                                                                       \
        dims                                                                                       \
    }

const tffi_op_def dropout_ops[] = {
    {WRAP("dropout" OPTIONS("True"),
          "In training, zeroes each element with probability `p`, and scales the rest up.",
          "dropout", check_probability)},
    {WRAP("alpha_dropout" OPTIONS("False"), "dropout that keeps the mean and variance, for selu.",
          "alpha_dropout", check_probability)},
    {WRAP("feature_alpha_dropout" OPTIONS("False"), "alpha_dropout of whole channels.",
          "feature_alpha_dropout", check_probability)},
    {CHANNELS(1)},
    {CHANNELS(2)},
    {CHANNELS(3)},
    {0},
};
