/* Optimizer objects and their parameter groups. */
#include <inttypes.h>
#include <stdlib.h>

#include "optim.h"

void optim_states_free(optim_state *states, int64_t count) {
    for (int64_t i = 0; states && i < count; i++)
        for (int slot = 0; slot < SLOT_COUNT; slot++)
            tffi_release(&states[i].slots[slot]);
    free(states);
}

static void group_free(optim_group *group) {
    optim_states_free(group->states, group->parameters.count);
    tffi_release(&group->parameters);
    tffi_release(&group->names);
    optim_options_release(&group->options);
}

static void optimizer_destroy(void *data) {
    optim_optimizer *self = data;
    for (int64_t i = 0; i < self->group_count; i++)
        group_free(&self->groups[i]);
    free(self->groups);
    optim_options_release(&self->defaults);
    lookup_free(self->members);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static const tffi_class optimizer_class = {"Optimizer", optimizer_destroy};

void optim_disable_modes(tffi_job *job) {
    job->api->set(job, TFFI_GRAD, 0);
    job->api->set(job, TFFI_INFERENCE, 0);
    job->api->set(job, TFFI_AUTOCAST_CPU, -1);
    job->api->set(job, TFFI_AUTOCAST_CUDA, -1);
}

tffi_value optim_run(tffi_job *job, const tffi_value *args) {
    const optim_method *method = job->data;
    optim_optimizer *self = job->api->object_get(job, args[0], &optimizer_class);
    if (!self)
        return tffi_none();
    optim_disable_modes(job);
    pthread_mutex_lock(&self->lock);
    tffi_value answer = method->run(job, self, args);
    pthread_mutex_unlock(&self->lock);
    return answer;
}

tffi_value optim_tensors(tffi_job *job, tffi_value params) {
    if (params.kind == TFFI_OBJECT)
        return TFFI_CALL(job, "params::trainable", params);
    bool is_container = inspect_is_container(params);
    tffi_value tensors = inspect_new_list(job, is_container ? inspect_count(params) : 1);
    for (int64_t i = 0; i < tensors.count; i++) {
        tensors.items[i] = is_container ? inspect_item(params, i) : params;
        if (tensors.items[i].kind != TFFI_TENSOR)
            return TFFI_FAIL(job, TFFI_ERROR_TYPE,
                             "params must be a Store, or a list or dict of tensors");
    }
    return tensors;
}

tffi_value optim_gradients(tffi_job *job, tffi_value tensors) {
    tffi_value all = TFFI_CALL(job, "autograd::_get_gradients", tensors);
    tffi_value present = inspect_new_list(job, all.count);
    int64_t count = 0;
    for (int64_t i = 0; i < present.count; i++)
        if (all.items[i].kind != TFFI_NONE)
            present.items[count++] = all.items[i];
    return tffi_list(present.items, count);
}

/* ---- Groups -------------------------------------------------------------------------------- */

static void add_member(tffi_job *job, optim_optimizer *self, tffi_value tensor, tffi_value key) {
    if (lookup_find(self->members, key) >= 0)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a parameter appears twice, and would take two steps");
    else if (!TFFI_CALL(job, "is_leaf", tensor).integer &&
             !TFFI_CALL(job, "retains_grad", tensor).integer)
        TFFI_FAIL(job, TFFI_ERROR_VALUE,
                  "can't optimize a tensor that is not a leaf: it gets no .grad");
    lookup_set(job, &self->members, key, self->group_count);
}

/* Makes all of these tensors members, or none. */
static void add_members(tffi_job *job, optim_optimizer *self, tffi_value tensors) {
    int64_t *identities = job->api->allocate(job, tensors.count, sizeof *identities);
    int64_t added = 0;
    while (!job->status && added < tensors.count) {
        identities[added] = TFFI_CALL(job, "autograd::_identity", tensors.items[added]).integer;
        add_member(job, self, tensors.items[added],
                   tffi_span(TFFI_BYTES, &identities[added], sizeof *identities));
        added += !job->status;
    }
    while (job->status && added-- > 0)
        lookup_remove(self->members, tffi_span(TFFI_BYTES, &identities[added], sizeof *identities));
}

static void append_group(tffi_job *job, optim_optimizer *self, tffi_value params,
                         optim_options options) {
    params = optim_as_mapping(job, params);
    optim_group group = {.options = optim_options_hold(job, options),
                         .parameters = job->api->hold(job, optim_tensors(job, params)),
                         .names = job->api->hold(job, optim_names(job, params))};
    optim_group *groups = realloc(self->groups, (size_t)(self->group_count + 1) * sizeof *groups);
    if (groups)
        self->groups = groups;
    group.states = calloc((size_t)group.parameters.count + 1, sizeof *group.states);
    if (!groups || !group.states)
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    add_members(job, self, group.parameters);
    if (job->status)
        group_free(&group);
    else
        self->groups[self->group_count++] = group;
}

static void append_described_group(tffi_job *job, optim_optimizer *self, tffi_value group) {
    tffi_value params = inspect_find(group, "params");
    if (params.kind == TFFI_NONE)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "a parameter group must be a dict that has 'params'");
    else
        append_group(job, self, params,
                     optim_options_changed(job, self->algorithm, self->defaults, group, "params"));
}

static tffi_value construct(tffi_job *job, const tffi_value *args) {
    const optim_algorithm *algorithm = job->data;
    optim_optimizer *self = malloc(sizeof *self);
    if (!self)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    *self = (optim_optimizer){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .algorithm = algorithm,
        .defaults = optim_options_hold(
            job, optim_options_from_arguments(job, algorithm, &args[1], job->count - 1))};
    tffi_value params = args[0];
    if (params.kind == TFFI_LIST && params.count > 0 && inspect_is_mapping(params.items[0]))
        for (int64_t i = 0; i < params.count; i++)
            append_described_group(job, self, params.items[i]);
    else
        append_group(job, self, params, self->defaults);
    if (self->group_count == 1 && self->groups[0].parameters.count == 0)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "there are no parameters to optimize");
    return job->api->object_new(job, &optimizer_class, self);
}

static tffi_value add_group(tffi_job *job, optim_optimizer *self, const tffi_value *args) {
    append_described_group(job, self, args[1]);
    return tffi_none();
}

typedef struct selection {
    optim_group *groups;
    int64_t count;
} selection;

/* One group by its index, which counts from the end if negative, or all of them for None. */
static selection select_groups(tffi_job *job, optim_optimizer *self, tffi_value index) {
    int64_t count = self->group_count;
    if (index.kind == TFFI_NONE)
        return (selection){self->groups, count};
    if (index.integer >= -count && index.integer < count)
        return (selection){&self->groups[(index.integer + count) % count], 1};
    TFFI_FAIL(job, TFFI_ERROR_INDEX, "no such group: the optimizer has %" PRId64, count);
    return (selection){NULL, 0};
}

static tffi_value get_options(tffi_job *job, optim_optimizer *self, const tffi_value *args) {
    (void)args;
    tffi_value list = inspect_new_list(job, self->group_count);
    for (int64_t i = 0; i < list.count; i++)
        list.items[i] = optim_options_to_dict(job, self->algorithm, &self->groups[i].options, true);
    return list;
}

static tffi_value set_options(tffi_job *job, optim_optimizer *self, const tffi_value *args) {
    selection chosen = select_groups(job, self, args[2]);
    optim_options *changed = job->api->allocate(job, chosen.count, sizeof *changed);
    for (int64_t i = 0; changed && i < chosen.count; i++)
        changed[i] =
            optim_options_hold(job, optim_options_changed(job, self->algorithm,
                                                          chosen.groups[i].options, args[1], NULL));
    for (int64_t i = 0; changed && i < chosen.count; i++) {
        optim_options_release(job->status ? &changed[i] : &chosen.groups[i].options);
        if (!job->status)
            chosen.groups[i].options = changed[i];
    }
    return tffi_none();
}

static tffi_value parameters(tffi_job *job, optim_optimizer *self, const tffi_value *args) {
    selection chosen = select_groups(job, self, args[1]);
    int64_t count = 0;
    for (int64_t i = 0; i < chosen.count; i++)
        count += chosen.groups[i].parameters.count;
    tffi_value list = inspect_new_list(job, count);
    for (int64_t i = 0, next = 0; i < chosen.count && !job->status; i++)
        for (int64_t j = 0; j < chosen.groups[i].parameters.count; j++)
            list.items[next++] = chosen.groups[i].parameters.items[j];
    return list;
}

#define ADAM_OPTIONS "Any params, Any lr=0.001, float[] betas=[0.9, 0.999], float eps=1e-08, "

const tffi_op_def optimizer_ops[] = {
    {"optim::sgd(Any params, Any lr=0.001, float momentum=0, float dampening=0, "
     "float weight_decay=0, bool nesterov=False, *, bool maximize=False) -> Optimizer",
     construct, .data = (void *)&optim_sgd,
     .doc = "torch.optim.SGD. `params` is a Store, a list or dict of tensors, or a list of groups: "
            "dicts of 'params' and options. `lr` is a number, or a tensor that each step reads."},
    {"optim::adam(" ADAM_OPTIONS "float weight_decay=0, bool amsgrad=False, *, "
     "bool maximize=False, bool decoupled_weight_decay=False) -> Optimizer",
     construct, .data = (void *)&optim_adam, .doc = "torch.optim.Adam. `params` is as for sgd."},
    {"optim::adamw(" ADAM_OPTIONS "float weight_decay=0.01, bool amsgrad=False, *, "
     "bool maximize=False) -> Optimizer",
     construct, .data = (void *)&optim_adamw, .doc = "torch.optim.AdamW. `params` is as for sgd."},
    {"optim::rmsprop(Any params, Any lr=0.01, float alpha=0.99, float eps=1e-08, "
     "float weight_decay=0, float momentum=0, bool centered=False, *, bool maximize=False) "
     "-> Optimizer",
     construct, .data = (void *)&optim_rmsprop,
     .doc = "torch.optim.RMSprop. `params` is as for sgd."},
    {"optim::add_group(Optimizer optimizer, Dict(str, Any) group) -> ()", OPTIM_METHOD(add_group),
     .doc = "Adds a group of 'params' and options. The rest are as the optimizer was made with."},
    {"optim::get_options(Optimizer optimizer) -> Any[]", OPTIM_METHOD(get_options),
     .doc = "A dict of options for each group."},
    {"optim::set_options(Optimizer optimizer, Dict(str, Any) options, int? group=None) -> ()",
     OPTIM_METHOD(set_options), .roles = "group=index",
     .doc = "Changes some options of one group, or of all."},
    {"optim::parameters(Optimizer optimizer, int? group=None) -> Tensor[]",
     OPTIM_METHOD(parameters), .roles = "group=index",
     .doc = "The parameters of one group, or of all."},
    {0}};
