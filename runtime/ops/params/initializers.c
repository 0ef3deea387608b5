/* How fresh tensors are filled. The formulas are those of torch.nn.init. */
#include <math.h>

#include "params.h"

typedef enum distribution { CONSTANT, UNIFORM, NORMAL } distribution;
typedef enum fan { NO_FAN, FAN_IN, BOTH_FANS } fan;

/* The value, bound or standard deviation is scale * sqrt(numerator / fan). */
typedef struct initializer {
    const char *name;
    distribution distribution;
    fan fan;
    double numerator;
} initializer;

static const initializer named[] = {
    {"zeros", CONSTANT, NO_FAN, 0},
    {"ones", CONSTANT, NO_FAN, 1},
    {"uniform", UNIFORM, NO_FAN, 1},
    {"normal", NORMAL, NO_FAN, 1},
    {"kaiming_uniform", UNIFORM, FAN_IN, 6},
    {"kaiming_normal", NORMAL, FAN_IN, 2},
    {"xavier_uniform", UNIFORM, BOTH_FANS, 6},
    {"xavier_normal", NORMAL, BOTH_FANS, 2},
};

/* What nn.Linear and nn.Conv2d give their weights. */
static const initializer default_for_weights = {"the default", UNIFORM, FAN_IN, 1};

static const initializer *find(tffi_value name) {
    for (size_t i = 0; i < sizeof named / sizeof *named; i++)
        if (inspect_is_text(name, named[i].name))
            return &named[i];
    return NULL;
}

void params_check_initializer(tffi_job *job, tffi_value init, tffi_value scale) {
    bool scales = init.kind == TFFI_STRING || init.kind == TFFI_NONE;
    if (init.kind == TFFI_STRING && !find(init))
        TFFI_FAIL(job, TFFI_ERROR_VALUE,
                  "'%.*s' is none of the initialisers zeros, ones, uniform, normal, "
                  "kaiming_uniform, kaiming_normal, xavier_uniform and xavier_normal",
                  (int)init.count, init.text);
    else if (!scales && init.kind != TFFI_OBJECT && init.kind != TFFI_INT &&
             init.kind != TFFI_FLOAT)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "init must be a name, a number or a Function");
    else if (!scales && scale.kind != TFFI_NONE)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "scale only goes with a named initialiser");
}

static double fan_of(tffi_job *job, const initializer *rule, const tffi_array *array) {
    if (rule->fan == NO_FAN)
        return 1;
    if (array->rank < 2) {
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "%s needs at least two dimensions, but the shape is %s",
                  rule->name, inspect_shape_text(job, array));
        return 1;
    }
    double elements = (double)array->element_count;
    double fan_in = elements / (double)array->shape[0];
    return rule->fan == FAN_IN ? fan_in : fan_in + elements / (double)array->shape[1];
}

static void draw(tffi_job *job, tffi_value tensor, const initializer *rule, double scale) {
    tffi_array array = job->api->describe(job, tensor);
    if (array.element_count == 0)
        return;
    double size = scale * sqrt(rule->numerator / fan_of(job, rule, &array));
    if (rule->distribution == CONSTANT)
        TFFI_CALL(job, "fill_", tensor, tffi_float(size));
    else if (rule->distribution == UNIFORM)
        TFFI_CALL(job, "uniform_", tensor, tffi_float(-size), tffi_float(size));
    else
        TFFI_CALL(job, "normal_", tensor, tffi_float(0), tffi_float(size));
}

/* A function that made its own tensor instead would leave the entry silently zero. */
static void fill_by_function(tffi_job *job, tffi_value tensor, tffi_value function) {
    int64_t version = TFFI_CALL(job, "_version", tensor).integer;
    tffi_value answer = job->api->invoke(job, function, &tensor, 1);
    if (answer.kind == TFFI_TENSOR && TFFI_CALL(job, "_version", tensor).integer == version)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "an initialiser must fill the tensor that it is given");
}

/* The tensor arrives as zeros, which is the default for a bias. */
void params_initialize(tffi_job *job, tffi_value tensor, tffi_value init, tffi_value scale) {
    double factor = scale.kind == TFFI_NONE ? 1 : scale.real;
    if (init.kind == TFFI_OBJECT)
        fill_by_function(job, tensor, init);
    else if (init.kind == TFFI_STRING)
        draw(job, tensor, find(init), factor);
    else if (init.kind != TFFI_NONE)
        TFFI_CALL(job, "fill_", tensor, init);
    else if (job->api->describe(job, tensor).rank >= 2)
        draw(job, tensor, &default_for_weights, factor);
}
