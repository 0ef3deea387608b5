/* What the optimizers' files share. Names, defaults and arithmetic are those of torch.optim. */
#ifndef OPTIM_H
#define OPTIM_H

#include <pthread.h>

#include "ops/inspect.h"
#include "ops/lookup.h"

/* ---- Algorithms ---------------------------------------------------------------------------- */

typedef enum optim_option {
    OPTION_NONE,
    OPTION_LR,
    OPTION_BETA1, /* stands for the pair `betas` */
    OPTION_BETA2,
    OPTION_EPS,
    OPTION_WEIGHT_DECAY,
    OPTION_MOMENTUM,
    OPTION_DAMPENING,
    OPTION_ALPHA,
    OPTION_NESTEROV,
    OPTION_AMSGRAD,
    OPTION_CENTERED,
    OPTION_MAXIMIZE,
    OPTION_DECOUPLED,
    OPTION_COUNT
} optim_option;

typedef struct optim_options {
    double of[OPTION_COUNT]; /* a switch is 0 or 1 */
    /* None, unless an option was given with a tensor in it, which is read anew for each step.
     * A group and an optimizer hold theirs. */
    tffi_value sources[OPTION_COUNT];
} optim_options;

/* A slot is a tensor of state that each parameter has, such as a running mean. */
enum { SLOT_COUNT = 3 };

typedef struct optim_slot {
    const char *name;   /* null for a slot that the algorithm lacks */
    optim_option needs; /* in use only while this option is nonzero; OPTION_NONE is always */
} optim_slot;

/* Lists of real tensors of one dtype and device that take the same step. A slot that is out of use
 * is an empty list. */
typedef struct optim_batch {
    tffi_value parameters, gradients, slots[SLOT_COUNT];
    int64_t step; /* 1 the first time */
    tffi_value device;
} optim_batch;

typedef void (*optim_update)(tffi_job *job, const double *option, const optim_batch *batch);

typedef struct optim_algorithm {
    const char *name;
    optim_option options[OPTION_COUNT]; /* in the order of the op's parameters */
    optim_slot slots[SLOT_COUNT];
    bool saves_step, takes_sparse, decouples;
    optim_update unfused, fused; /* `fused` may be null */
} optim_algorithm;

extern const optim_algorithm optim_sgd, optim_adam, optim_adamw, optim_rmsprop;

/* ---- Options ------------------------------------------------------------------------------- */

/* Reads a constructor's arguments, after `params`. */
optim_options optim_options_from_arguments(tffi_job *job, const optim_algorithm *algorithm,
                                           const tffi_value *args, int64_t count);

/* Changes `base` by a mapping, in which only `ignored` (may be null) needn't be an option. */
optim_options optim_options_changed(tffi_job *job, const optim_algorithm *algorithm,
                                    optim_options base, tffi_value changes, const char *ignored);

/* Reads a saved group, which may hold other keys too. */
optim_options optim_options_loaded(tffi_job *job, const optim_algorithm *algorithm,
                                   tffi_value group);

/* A dict of the options, with room for two more pairs. With `as_given`, a tensor stands for itself
 * and not for its number. */
tffi_value optim_options_to_dict(tffi_job *job, const optim_algorithm *algorithm,
                                 const optim_options *options, bool as_given);

/* Reads the options that were given as tensors again. */
void optim_options_refresh(tffi_job *job, optim_options *options);

optim_options optim_options_hold(tffi_job *job, optim_options options);
void optim_options_release(optim_options *options);

/* Reads a number, or a tensor of one. `name` is for the message. */
double optim_number(tffi_job *job, tffi_value value, const char *name);

/* ---- Optimizers ---------------------------------------------------------------------------- */

typedef struct optim_state {
    int64_t steps;                /* the updates that went into the slots */
    tffi_value slots[SLOT_COUNT]; /* held; None until first used */
} optim_state;

typedef struct optim_group {
    optim_options options;
    tffi_value parameters; /* a held list */
    tffi_value names;      /* a held list of a string for each, or None */
    optim_state *states;   /* one for each parameter */
} optim_group;

typedef struct optim_optimizer {
    pthread_mutex_t lock;
    const optim_algorithm *algorithm;
    optim_options defaults;
    optim_group *groups;
    int64_t group_count;
    lookup *members; /* the identities of all parameters */
} optim_optimizer;

/* The body of an op whose first argument is an Optimizer. It runs with the optimizer locked, and
 * with autograd, inference mode and autocast off. Give one to optim_run as the op's data. */
typedef struct optim_method {
    tffi_value (*run)(tffi_job *job, optim_optimizer *self, const tffi_value *args);
} optim_method;

tffi_value optim_run(tffi_job *job, const tffi_value *args);

#define OPTIM_METHOD(body)                                                                         \
    .kernel = optim_run, .data = &(optim_method) { body }

/* Frees an array of states, which may be null. */
void optim_states_free(optim_state *states, int64_t count);

/* A list of the tensors in a tensor, list, dict or Store. */
tffi_value optim_tensors(tffi_job *job, tffi_value params);

/* A Store or a list of (name, tensor) pairs as a dict. Other values come back as they are. */
tffi_value optim_as_mapping(tffi_job *job, tffi_value params);

/* A list of a mapping's keys, or None. */
tffi_value optim_names(tffi_job *job, tffi_value params);

/* For each parameter of a group, its position in a saved group of the same size, whose names are
 * `saved`. If either group has no names, that is its own position. */
const int64_t *optim_match_names(tffi_job *job, const optim_group *group, tffi_value saved);

/* A list of the gradients that these tensors have. */
tffi_value optim_gradients(tffi_job *job, tffi_value tensors);

/* Turns off gradients, inference mode and autocast. */
void optim_disable_modes(tffi_job *job);

#endif
