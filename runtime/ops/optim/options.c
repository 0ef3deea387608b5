/* A parameter group's options: reading, checking and reporting them. */
#include <math.h>

#include "optim.h"

typedef enum option_kind { NONNEGATIVE, ANY_NUMBER, SWITCH, PAIR_OF_FRACTIONS } option_kind;

static const struct {
    const char *name;
    option_kind kind;
} known[OPTION_COUNT] = {
    [OPTION_LR] = {"lr", NONNEGATIVE},
    [OPTION_BETA1] = {"betas", PAIR_OF_FRACTIONS},
    [OPTION_EPS] = {"eps", NONNEGATIVE},
    [OPTION_WEIGHT_DECAY] = {"weight_decay", NONNEGATIVE},
    [OPTION_MOMENTUM] = {"momentum", NONNEGATIVE},
    [OPTION_DAMPENING] = {"dampening", ANY_NUMBER},
    [OPTION_ALPHA] = {"alpha", NONNEGATIVE},
    [OPTION_NESTEROV] = {"nesterov", SWITCH},
    [OPTION_AMSGRAD] = {"amsgrad", SWITCH},
    [OPTION_CENTERED] = {"centered", SWITCH},
    [OPTION_MAXIMIZE] = {"maximize", SWITCH},
    [OPTION_DECOUPLED] = {"decoupled_weight_decay", SWITCH},
};

double optim_number(tffi_job *job, tffi_value value, const char *name) {
    if (value.kind == TFFI_TENSOR)
        value = TFFI_CALL(job, "item", value);
    if (value.kind == TFFI_INT)
        return (double)value.integer;
    if (value.kind == TFFI_FLOAT && isfinite(value.real))
        return value.real;
    TFFI_FAIL(job, value.kind == TFFI_FLOAT ? TFFI_ERROR_VALUE : TFFI_ERROR_TYPE,
              "%s must be a finite number", name);
    return 0;
}

static void read_pair(tffi_job *job, const char *name, tffi_value value, double *pair) {
    if (value.kind != TFFI_LIST || value.count != 2) {
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "%s must be a list of two numbers", name);
        return;
    }
    for (int i = 0; i < 2; i++) {
        pair[i] = optim_number(job, inspect_item(value, i), name);
        if (pair[i] < 0 || pair[i] >= 1)
            TFFI_FAIL(job, TFFI_ERROR_VALUE, "%s must lie in [0, 1), but one is %g", name, pair[i]);
    }
}

static bool has_tensor(tffi_value value) {
    return value.kind == TFFI_TENSOR ||
           (value.kind == TFFI_LIST && value.count == 2 &&
            (value.items[0].kind == TFFI_TENSOR || value.items[1].kind == TFFI_TENSOR));
}

static void read_number(tffi_job *job, optim_options *options, optim_option option,
                        tffi_value value) {
    const char *name = known[option].name;
    double *target = &options->of[option];
    switch (known[option].kind) {
    case PAIR_OF_FRACTIONS:
        read_pair(job, name, value, target);
        break;
    case SWITCH:
        if (value.kind != TFFI_BOOL)
            TFFI_FAIL(job, TFFI_ERROR_TYPE, "%s must be a bool", name);
        *target = value.integer != 0;
        break;
    default:
        *target = optim_number(job, value, name);
        if (known[option].kind == NONNEGATIVE && *target < 0)
            TFFI_FAIL(job, TFFI_ERROR_VALUE, "%s must not be negative, but is %g", name, *target);
    }
}

static void read_option(tffi_job *job, optim_options *options, optim_option option,
                        tffi_value value) {
    read_number(job, options, option, value);
    options->sources[option] = has_tensor(value) ? value : tffi_none();
}

static optim_options checked(tffi_job *job, optim_options options) {
    const double *option = options.of;
    if (option[OPTION_NESTEROV] && (option[OPTION_MOMENTUM] == 0 || option[OPTION_DAMPENING] != 0))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "nesterov needs a momentum and no dampening");
    return options;
}

optim_options optim_options_from_arguments(tffi_job *job, const optim_algorithm *algorithm,
                                           const tffi_value *args, int64_t count) {
    optim_options options = {.of[OPTION_DECOUPLED] = algorithm->decouples};
    for (int64_t i = 0; i < count; i++)
        read_option(job, &options, algorithm->options[i], args[i]);
    return checked(job, options);
}

optim_options optim_options_changed(tffi_job *job, const optim_algorithm *algorithm,
                                    optim_options base, tffi_value changes, const char *ignored) {
    for (int64_t i = 0; i < inspect_count(changes); i++) {
        tffi_value key = inspect_key(changes, i);
        const optim_option *option = algorithm->options;
        while (*option && !inspect_is_text(key, known[*option].name))
            option++;
        if (*option)
            read_option(job, &base, *option, inspect_item(changes, i));
        else if (key.kind != TFFI_STRING)
            TFFI_FAIL(job, TFFI_ERROR_TYPE, "an option's name must be a string");
        else if (!ignored || !inspect_is_text(key, ignored))
            TFFI_FAIL(job, TFFI_ERROR_VALUE, "%s has no option '%.*s'", algorithm->name,
                      (int)key.count, key.text);
    }
    return checked(job, base);
}

/* Older releases of PyTorch saved fewer switches. Those that are missing were off. */
optim_options optim_options_loaded(tffi_job *job, const optim_algorithm *algorithm,
                                   tffi_value group) {
    optim_options options = {0};
    for (const optim_option *option = algorithm->options; *option; option++) {
        tffi_value value = inspect_find(group, known[*option].name);
        if (value.kind != TFFI_NONE)
            read_option(job, &options, *option, value);
        else if (known[*option].kind != SWITCH)
            TFFI_FAIL(job, TFFI_ERROR_VALUE, "this is not the state of %s: a group has no '%s'",
                      algorithm->name, known[*option].name);
    }
    if (algorithm->decouples)
        options.of[OPTION_DECOUPLED] = 1;
    memset(options.sources, 0, sizeof options.sources); /* a saved state is copied */
    return checked(job, options);
}

tffi_value optim_options_to_dict(tffi_job *job, const optim_algorithm *algorithm,
                                 const optim_options *options, bool as_given) {
    tffi_value dict = inspect_new_dict(job, OPTION_COUNT + 2);
    for (const optim_option *option = algorithm->options; *option; option++) {
        const double *number = &options->of[*option];
        tffi_value value = tffi_float(*number);
        if (as_given && options->sources[*option].kind != TFFI_NONE)
            value = job->api->copy(job, options->sources[*option]);
        else if (known[*option].kind == SWITCH)
            value = tffi_bool(*number != 0);
        else if (known[*option].kind == PAIR_OF_FRACTIONS)
            value = TFFI_RESULTS(job, value, tffi_float(number[1]));
        inspect_put(&dict, tffi_string(known[*option].name), value);
    }
    return dict;
}

void optim_options_refresh(tffi_job *job, optim_options *options) {
    for (optim_option option = 0; option < OPTION_COUNT; option++)
        if (options->sources[option].kind != TFFI_NONE)
            read_number(job, options, option, options->sources[option]);
    checked(job, *options);
}

optim_options optim_options_hold(tffi_job *job, optim_options options) {
    for (int i = 0; i < OPTION_COUNT; i++)
        options.sources[i] = job->api->hold(job, options.sources[i]);
    return options;
}

void optim_options_release(optim_options *options) {
    for (int i = 0; i < OPTION_COUNT; i++)
        tffi_release(&options->sources[i]);
}
