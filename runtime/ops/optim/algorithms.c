/* The update rules, each as a chain of foreach ops and, where libtorch has one, a fused kernel.
 * Every libtorch from 2.4 has those kernels for the CPU and CUDA. No rule writes to a gradient. */
#include <math.h>

#include "optim.h"

static tffi_value number(const char *name, double value) {
    return tffi_named(name, tffi_float(value));
}

static tffi_value flag(const char *name, double value) {
    return tffi_named(name, tffi_bool(value != 0));
}

/* The gradients to descend: negated to maximize, and with the L2 penalty added. */
static tffi_value adjusted_gradients(tffi_job *job, const double *option,
                                     const optim_batch *batch) {
    tffi_value gradients = batch->gradients;
    if (option[OPTION_MAXIMIZE])
        gradients = TFFI_CALL(job, "_foreach_neg", gradients);
    if (option[OPTION_WEIGHT_DECAY] != 0 && !option[OPTION_DECOUPLED])
        gradients = TFFI_CALL(job, "_foreach_add", gradients, batch->parameters,
                              number("alpha", option[OPTION_WEIGHT_DECAY]));
    return gradients;
}

static void average_squares(tffi_job *job, tffi_value averages, tffi_value gradients, double keep) {
    TFFI_CALL(job, "_foreach_mul_", averages, tffi_float(keep));
    TFFI_CALL(job, "_foreach_addcmul_", averages, gradients, gradients, tffi_float(1 - keep));
}

/* ---- SGD ----------------------------------------------------------------------------------- */

static void sgd_foreach(tffi_job *job, const double *option, const optim_batch *batch) {
    tffi_value steps = adjusted_gradients(job, option, batch), velocities = batch->slots[0];
    double momentum = option[OPTION_MOMENTUM];
    if (momentum != 0) {
        /* Velocities start at zero, and take their first gradient undamped. */
        double share = batch->step == 1 ? 1 : 1 - option[OPTION_DAMPENING];
        TFFI_CALL(job, "_foreach_mul_", velocities, tffi_float(momentum));
        TFFI_CALL(job, "_foreach_add_", velocities, steps, number("alpha", share));
        if (option[OPTION_NESTEROV]) {
            tffi_value ahead = TFFI_CALL(job, "_foreach_mul", velocities, tffi_float(momentum));
            TFFI_CALL(job, "_foreach_add_", ahead, steps);
            steps = ahead;
        } else {
            steps = velocities;
        }
    }
    TFFI_CALL(job, "_foreach_add_", batch->parameters, steps, number("alpha", -option[OPTION_LR]));
}

static void sgd_fused(tffi_job *job, const double *option, const optim_batch *batch) {
    TFFI_CALL(job, "_fused_sgd_", batch->parameters, batch->gradients, batch->slots[0],
              number("weight_decay", option[OPTION_WEIGHT_DECAY]),
              number("momentum", option[OPTION_MOMENTUM]), number("lr", option[OPTION_LR]),
              number("dampening", option[OPTION_DAMPENING]),
              flag("nesterov", option[OPTION_NESTEROV]), flag("maximize", option[OPTION_MAXIMIZE]),
              flag("is_first_step", batch->step == 1 && option[OPTION_MOMENTUM] != 0));
}

const optim_algorithm optim_sgd = {
    .name = "SGD",
    .options = {OPTION_LR, OPTION_MOMENTUM, OPTION_DAMPENING, OPTION_WEIGHT_DECAY, OPTION_NESTEROV,
                OPTION_MAXIMIZE},
    .slots = {{"momentum_buffer", OPTION_MOMENTUM}},
    .takes_sparse = true,
    .unfused = sgd_foreach,
    .fused = sgd_fused,
};

/* ---- Adam and AdamW ------------------------------------------------------------------------ */

static void adam_foreach(tffi_job *job, const double *option, const optim_batch *batch) {
    tffi_value gradients = adjusted_gradients(job, option, batch);
    tffi_value means = batch->slots[0], squares = batch->slots[1];
    double rate = option[OPTION_LR], beta1 = option[OPTION_BETA1], beta2 = option[OPTION_BETA2];
    double step = (double)batch->step;
    if (option[OPTION_WEIGHT_DECAY] != 0 && option[OPTION_DECOUPLED])
        TFFI_CALL(job, "_foreach_mul_", batch->parameters,
                  tffi_float(1 - rate * option[OPTION_WEIGHT_DECAY]));
    TFFI_CALL(job, "_foreach_lerp_", means, gradients, tffi_float(1 - beta1));
    average_squares(job, squares, gradients, beta2);
    if (option[OPTION_AMSGRAD]) {
        TFFI_CALL(job, "_foreach_maximum_", batch->slots[2], squares);
        squares = batch->slots[2];
    }
    tffi_value scales = TFFI_CALL(job, "_foreach_sqrt", squares);
    TFFI_CALL(job, "_foreach_div_", scales, tffi_float(sqrt(1 - pow(beta2, step))));
    TFFI_CALL(job, "_foreach_add_", scales, tffi_float(option[OPTION_EPS]));
    TFFI_CALL(job, "_foreach_addcdiv_", batch->parameters, means, scales,
              tffi_float(-rate / (1 - pow(beta1, step))));
}

/* The kernel only reads its step counts, so one tensor serves the whole batch. */
static void adam_fused(tffi_job *job, const double *option, const optim_batch *batch) {
    tffi_value step = TFFI_CALL(job, "scalar_tensor", tffi_int(batch->step),
                                tffi_named("dtype", tffi_dtype(TFFI_FLOAT32)),
                                tffi_named("device", batch->device));
    tffi_value steps = inspect_new_list(job, batch->parameters.count);
    for (int64_t i = 0; i < steps.count; i++)
        steps.items[i] = step;
    TFFI_CALL(job, option[OPTION_DECOUPLED] ? "_fused_adamw_" : "_fused_adam_", batch->parameters,
              batch->gradients, batch->slots[0], batch->slots[1], batch->slots[2], steps,
              number("lr", option[OPTION_LR]), number("beta1", option[OPTION_BETA1]),
              number("beta2", option[OPTION_BETA2]),
              number("weight_decay", option[OPTION_WEIGHT_DECAY]),
              number("eps", option[OPTION_EPS]), flag("amsgrad", option[OPTION_AMSGRAD]),
              flag("maximize", option[OPTION_MAXIMIZE]));
}

#define ADAM_FIELDS                                                                                \
    .options = {OPTION_LR,      OPTION_BETA1,    OPTION_EPS,      OPTION_WEIGHT_DECAY,             \
                OPTION_AMSGRAD, OPTION_MAXIMIZE, OPTION_DECOUPLED},                                \
    .slots = {{"exp_avg", OPTION_NONE},                                                            \
              {"exp_avg_sq", OPTION_NONE},                                                         \
              {"max_exp_avg_sq", OPTION_AMSGRAD}},                                                 \
    .saves_step = true, .unfused = adam_foreach, .fused = adam_fused

const optim_algorithm optim_adam = {.name = "Adam", ADAM_FIELDS};
const optim_algorithm optim_adamw = {.name = "AdamW", .decouples = true, ADAM_FIELDS};

/* ---- RMSprop ------------------------------------------------------------------------------- */

static void rmsprop_foreach(tffi_job *job, const double *option, const optim_batch *batch) {
    tffi_value gradients = adjusted_gradients(job, option, batch);
    tffi_value variances = batch->slots[0], velocities = batch->slots[1], means = batch->slots[2];
    double rate = option[OPTION_LR];
    average_squares(job, variances, gradients, option[OPTION_ALPHA]);
    if (option[OPTION_CENTERED]) {
        TFFI_CALL(job, "_foreach_lerp_", means, gradients, tffi_float(1 - option[OPTION_ALPHA]));
        variances = TFFI_CALL(job, "_foreach_addcmul", variances, means, means, tffi_int(-1));
    }
    tffi_value scales = TFFI_CALL(job, "_foreach_sqrt", variances);
    TFFI_CALL(job, "_foreach_add_", scales, tffi_float(option[OPTION_EPS]));
    if (option[OPTION_MOMENTUM] != 0) {
        TFFI_CALL(job, "_foreach_mul_", velocities, tffi_float(option[OPTION_MOMENTUM]));
        TFFI_CALL(job, "_foreach_addcdiv_", velocities, gradients, scales);
        TFFI_CALL(job, "_foreach_add_", batch->parameters, velocities, number("alpha", -rate));
    } else {
        TFFI_CALL(job, "_foreach_addcdiv_", batch->parameters, gradients, scales,
                  tffi_float(-rate));
    }
}

const optim_algorithm optim_rmsprop = {
    .name = "RMSprop",
    .options = {OPTION_LR, OPTION_ALPHA, OPTION_EPS, OPTION_WEIGHT_DECAY, OPTION_MOMENTUM,
                OPTION_CENTERED, OPTION_MAXIMIZE},
    .slots = {{"square_avg", OPTION_NONE},
              {"momentum_buffer", OPTION_MOMENTUM},
              {"grad_avg", OPTION_CENTERED}},
    .saves_step = true,
    .unfused = rmsprop_foreach,
};
