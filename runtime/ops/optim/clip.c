/* Gradient clipping, as in torch.nn.utils. */
#include <math.h>

#include "optim.h"

static tffi_value total_norm(tffi_job *job, tffi_value gradients, tffi_value order) {
    tffi_value norms = TFFI_CALL(job, "_foreach_norm", gradients, order);
    tffi_value gathered = inspect_new_list(job, norms.count);
    for (int64_t i = 0; i < gathered.count; i++)
        gathered.items[i] =
            inspect_on_device(job, norms.items[i], job->api->describe(job, norms.items[0]).device);
    return TFFI_CALL(job, "linalg_vector_norm", TFFI_CALL(job, "stack", gathered), order);
}

/* One foreach call for each run of gradients on a device. */
static void scale(tffi_job *job, tffi_value gradients, tffi_value factor) {
    for (int64_t first = 0, end = 1; first < gradients.count; first = end++) {
        const tffi_value *run = &gradients.items[first];
        int32_t device = job->api->describe(job, *run).device;
        while (end < gradients.count &&
               job->api->describe(job, gradients.items[end]).device == device)
            end++;
        TFFI_CALL(job, "_foreach_mul_.Tensor", tffi_list(run, end - first),
                  inspect_on_device(job, factor, device));
    }
}

static void check_bound(tffi_job *job, tffi_value bound, const char *name) {
    if (isnan(bound.real) || bound.real < 0)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "%s must be at least 0, but is %g", name, bound.real);
}

/* The factor stays a tensor, so that a GPU needn't wait for the host. */
static tffi_value clip_grad_norm(tffi_job *job, const tffi_value *args) {
    const double margin = 1e-6;
    check_bound(job, args[1], "max_norm");
    optim_disable_modes(job);
    tffi_value gradients = optim_gradients(job, optim_tensors(job, args[0]));
    if (gradients.count == 0)
        return TFFI_CALL(job, "scalar_tensor", tffi_float(0));
    tffi_value norm = total_norm(job, gradients, args[2]);
    if (args[3].integer && !isfinite(TFFI_CALL(job, "item", norm).real))
        return TFFI_FAIL(job, TFFI_ERROR_RUNTIME,
                         "the gradients' norm is not finite, so they can't be clipped");
    tffi_value inverse =
        TFFI_CALL(job, "reciprocal", TFFI_CALL(job, "add", norm, tffi_float(margin)));
    scale(job, gradients,
          TFFI_CALL(job, "clamp_max", TFFI_CALL(job, "mul", inverse, args[1]), tffi_float(1)));
    return norm;
}

static tffi_value clip_grad_value(tffi_job *job, const tffi_value *args) {
    check_bound(job, args[1], "clip_value");
    optim_disable_modes(job);
    tffi_value gradients = optim_gradients(job, optim_tensors(job, args[0]));
    if (gradients.count > 0) {
        TFFI_CALL(job, "_foreach_clamp_min_", gradients, tffi_float(-args[1].real));
        TFFI_CALL(job, "_foreach_clamp_max_", gradients, args[1]);
    }
    return tffi_none();
}

const tffi_op_def clip_ops[] = {
    {"optim::clip_grad_norm_(Any params, float max_norm, float norm_type=2.0, "
     "bool error_if_nonfinite=False) -> Tensor",
     clip_grad_norm,
     .doc = "Scales the gradients so that their joint norm is at most max_norm, and returns the "
            "norm that they had. `params` is a tensor, a list or dict of them, or a Store."},
    {"optim::clip_grad_value_(Any params, float clip_value) -> ()", clip_grad_value,
     .doc = "Clamps each element of the gradients to [-clip_value, clip_value]."},
    {0}};
