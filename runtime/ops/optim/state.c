/* An optimizer's state as PyTorch's state dict, in which parameters go by number:
 *
 *     {"state": {0: {"step": tensor, "exp_avg": tensor, ...}, ...},
 *      "param_groups": [{"lr": 0.001, ..., "params": [0, 1]}, ...]}
 *
 * A group whose parameters have names also has "param_names". */
#include <inttypes.h>
#include <stdlib.h>

#include "optim.h"

/* Copies, so that the slots still agree with the step count after further steps. */
static tffi_value state_to_dict(tffi_job *job, const optim_algorithm *algorithm,
                                const optim_state *state) {
    tffi_value dict = inspect_new_dict(job, 1 + SLOT_COUNT);
    if (algorithm->saves_step)
        inspect_put(&dict, tffi_string("step"),
                    TFFI_CALL(job, "scalar_tensor", tffi_int(state->steps),
                              tffi_named("dtype", tffi_dtype(TFFI_FLOAT32))));
    for (int i = 0; i < SLOT_COUNT; i++)
        if (state->slots[i].kind != TFFI_NONE)
            inspect_put(&dict, tffi_string(algorithm->slots[i].name),
                        TFFI_CALL(job, "clone", state->slots[i]));
    return dict;
}

static tffi_value state_dict(tffi_job *job, optim_optimizer *self, const tffi_value *args) {
    (void)args;
    int64_t total = 0, number = 0;
    for (int64_t i = 0; i < self->group_count; i++)
        total += self->groups[i].parameters.count;
    tffi_value states = inspect_new_dict(job, total);
    tffi_value groups = inspect_new_list(job, self->group_count);
    for (int64_t i = 0; i < groups.count; i++) {
        optim_group *group = &self->groups[i];
        optim_options_refresh(job, &group->options);
        tffi_value numbers = inspect_new_list(job, group->parameters.count);
        for (int64_t j = 0; j < numbers.count; j++) {
            numbers.items[j] = tffi_int(number++);
            if (group->states[j].steps > 0)
                inspect_put(&states, numbers.items[j],
                            state_to_dict(job, self->algorithm, &group->states[j]));
        }
        groups.items[i] = optim_options_to_dict(job, self->algorithm, &group->options, false);
        inspect_put(&groups.items[i], tffi_string("params"), numbers);
        if (group->names.kind != TFFI_NONE)
            inspect_put(&groups.items[i], tffi_string("param_names"), group->names);
    }
    const tffi_value whole[] = {tffi_string("state"), states, tffi_string("param_groups"), groups};
    return job->api->copy(job, tffi_span(TFFI_DICT, whole, 4));
}

/* ---- Loading ------------------------------------------------------------------------------- */

/* R turns a dict's keys into strings, so parameter numbers are compared as text. */
static tffi_value number_text(tffi_job *job, tffi_value number) {
    if (number.kind == TFFI_STRING)
        return job->api->format(job, "%.*s", (int)number.count, number.text);
    return job->api->format(job, "%.0f", optim_number(job, number, "a parameter's number"));
}

static tffi_value load_slot(tffi_job *job, tffi_value saved, tffi_value parameter, const char *slot,
                            const char *number) {
    if (saved.kind != TFFI_TENSOR)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "the state of parameter %s has no tensor '%s'",
                         number, slot);
    tffi_array given = job->api->describe(job, saved), wanted = job->api->describe(job, parameter);
    if (!inspect_same_shape(&given, &wanted))
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "'%s' has shape %s, but parameter %s has shape %s",
                         slot, inspect_shape_text(job, &given), number,
                         inspect_shape_text(job, &wanted));
    tffi_value copy = TFFI_CALL(job, "empty_like", parameter);
    TFFI_CALL(job, "copy_", copy, TFFI_CALL(job, "to_dense", saved));
    return job->api->hold(job, copy);
}

static optim_state load_state(tffi_job *job, const optim_algorithm *algorithm, tffi_value saved,
                              tffi_value parameter, const char *number) {
    const double most_steps = 0x1p53;
    optim_state state = {0};
    if (!inspect_is_mapping(saved))
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "the state of parameter %s must be a dict", number);
    if (job->status || saved.count == 0)
        return state;
    for (int i = 0; i < SLOT_COUNT && algorithm->slots[i].name; i++) {
        tffi_value slot = inspect_find(saved, algorithm->slots[i].name);
        if (slot.kind != TFFI_NONE || !algorithm->slots[i].needs)
            state.slots[i] = load_slot(job, slot, parameter, algorithm->slots[i].name, number);
    }
    double steps = algorithm->saves_step ? optim_number(job, inspect_find(saved, "step"), "step")
                                         : state.slots[0].kind != TFFI_NONE;
    if (steps < 0 || steps > most_steps)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "parameter %s can't have taken %g steps", number, steps);
    else
        state.steps = (int64_t)steps;
    return state;
}

/* The saved states, and where each parameter number stands among them. */
typedef struct saved_states {
    tffi_value mapping;
    lookup *positions;
    int64_t taken;
} saved_states;

/* To R, a list of one item is that item. */
static tffi_value as_list(const tffi_value *given) {
    return given->kind == TFFI_LIST ? *given : tffi_list(given, given->kind != TFFI_NONE);
}

/* Fills `group`, whose parameters and names are set, from a saved one. */
static void load_group(tffi_job *job, const optim_algorithm *algorithm, optim_group *group,
                       tffi_value saved, saved_states *states) {
    tffi_value given = inspect_find(saved, "params"), names = inspect_find(saved, "param_names");
    tffi_value numbers = as_list(&given);
    group->options = optim_options_loaded(job, algorithm, saved);
    group->states = calloc((size_t)group->parameters.count + 1, sizeof *group->states);
    if (!group->states)
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    else if (numbers.count != group->parameters.count)
        TFFI_FAIL(job, TFFI_ERROR_VALUE,
                  "a saved group has %" PRId64 " parameters, but the optimizer's has %" PRId64,
                  numbers.count, group->parameters.count);
    const int64_t *places = optim_match_names(job, group, as_list(&names));
    for (int64_t i = 0; group->states && i < numbers.count && !job->status; i++) {
        tffi_value number = number_text(job, inspect_item(numbers, places[i]));
        int64_t position = lookup_find(states->positions, number);
        if (position < 0)
            continue;
        states->taken++;
        lookup_remove(states->positions, number);
        group->states[i] = load_state(job, algorithm, inspect_item(states->mapping, position),
                                      group->parameters.items[i], number.text);
    }
}

/* Builds the new groups separately, so that a failure changes nothing. */
static tffi_value load_state_dict(tffi_job *job, optim_optimizer *self, const tffi_value *args) {
    saved_states states = {.mapping = inspect_find(args[1], "state")};
    tffi_value saved = inspect_find(args[1], "param_groups");
    if (!inspect_is_mapping(states.mapping) || saved.kind != TFFI_LIST)
        return TFFI_FAIL(job, TFFI_ERROR_TYPE,
                         "an optimizer's state must have a dict 'state' and a list 'param_groups'");
    if (saved.count != self->group_count)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                         "the state has %" PRId64 " groups, but the optimizer has %" PRId64,
                         saved.count, self->group_count);
    optim_group *groups = job->api->allocate(job, saved.count, sizeof *groups);
    if (!groups)
        return tffi_none();
    for (int64_t i = 0; i < inspect_count(states.mapping); i++)
        lookup_set(job, &states.positions, number_text(job, inspect_key(states.mapping, i)), i);
    for (int64_t i = 0; i < saved.count; i++) {
        groups[i].parameters = self->groups[i].parameters;
        groups[i].names = self->groups[i].names;
        load_group(job, self->algorithm, &groups[i], saved.items[i], &states);
    }
    lookup_free(states.positions);
    if (states.taken != inspect_count(states.mapping))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "the state's parameters are not those of its groups");
    for (int64_t i = 0; i < saved.count; i++) {
        optim_group *dropped = job->status ? &groups[i] : &self->groups[i];
        optim_states_free(dropped->states, dropped->parameters.count);
        optim_options_release(&dropped->options);
        if (!job->status)
            self->groups[i] = groups[i];
    }
    return tffi_none();
}

const tffi_op_def state_ops[] = {
    {"optim::state_dict(Optimizer optimizer) -> Any", OPTIM_METHOD(state_dict),
     .doc = "A copy of the options and state, laid out as PyTorch's optimizers lay theirs out."},
    {"optim::load_state_dict(Optimizer optimizer, Any state) -> ()", OPTIM_METHOD(load_state_dict),
     .doc = "Resumes from a state dict, of this runtime or of PyTorch. Parameters are matched by "
            "name where both sides have names. A failure changes nothing."},
    {0}};
