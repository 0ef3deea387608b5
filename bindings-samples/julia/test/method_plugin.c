/* A plugin with ops that are a tensor's methods, and one that isn't. */
#include <torchffi_plugin.h>

static tffi_value twice(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "add", args[0], args[0]);
}

static const tffi_op_def ops[] = {
    {.schema = "late::twice(Tensor self) -> Tensor", .kernel = twice, .flags = TFFI_OP_METHOD},
    {.schema = "late::selu(Tensor self) -> Tensor", .kernel = twice, .flags = TFFI_OP_METHOD},
    {.schema = "late::doubled(Tensor self) -> Tensor", .kernel = twice},
    {0},
};

static void start(tffi_job *job) { job->api->define(job, ops); }

TFFI_PLUGIN(start);
