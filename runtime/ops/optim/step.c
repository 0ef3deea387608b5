/* One step: sorts a group's parameters into batches, and gives each the fastest safe update. */
#include <stdlib.h>

#include "optim.h"

enum { PARAMETER, GRADIENT, FIRST_SLOT, OPERAND_COUNT = FIRST_SLOT + SLOT_COUNT };

/* A parameter that has a gradient. Candidates with equal keys share a batch. */
typedef struct candidate {
    struct {
        int64_t step;
        int32_t device, dtype;
        int64_t fusable;
    } key;
    tffi_value operands[OPERAND_COUNT]; /* None for a slot that is out of use */
    optim_state *state;
} candidate;

static int compare_keys(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return memcmp(&a->key, &b->key, sizeof a->key);
}

/* Whether the elements fill one block of memory exactly once, in any order of dimensions. */
static bool is_dense(const tffi_array *array) {
    for (int64_t covered = 1; !array->contiguous && covered < array->element_count;) {
        int32_t next = 0;
        while (next < array->rank && (array->shape[next] == 1 || array->strides[next] != covered))
            next++;
        if (next == array->rank)
            return false;
        covered *= array->shape[next];
    }
    return true;
}

static bool is_laid_out_like(const tffi_array *array, const tffi_array *model) {
    if (!array->data || array->dtype != model->dtype || array->device != model->device ||
        !inspect_same_shape(array, model))
        return false;
    for (int32_t i = 0; i < model->rank; i++)
        if (array->strides[i] != model->strides[i])
            return false;
    return true;
}

/* A fused kernel walks raw memory, and checks none of this on the CPU. In half precision it would
 * round differently from PyTorch's default update. */
static bool is_fusable(tffi_job *job, const tffi_value *operands, const tffi_array *parameter) {
    int32_t device = tffi_device_type(parameter->device);
    if ((device != TFFI_CPU && device != TFFI_CUDA) || !parameter->data ||
        (parameter->dtype != TFFI_FLOAT32 && parameter->dtype != TFFI_FLOAT64) ||
        !is_dense(parameter))
        return false;
    for (int i = GRADIENT; i < OPERAND_COUNT; i++) {
        if (operands[i].kind == TFFI_NONE)
            continue;
        tffi_array operand = job->api->describe(job, operands[i]);
        if (!is_laid_out_like(&operand, parameter))
            return false;
    }
    return true;
}

/* The rules treat a complex number as two real ones. */
static void view_as_real(tffi_job *job, tffi_value *operands) {
    operands[GRADIENT] = TFFI_CALL(job, "resolve_conj", operands[GRADIENT]);
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (operands[i].kind != TFFI_NONE)
            operands[i] = TFFI_CALL(job, "view_as_real", operands[i]);
}

static candidate make_candidate(tffi_job *job, const optim_optimizer *self,
                                const optim_group *group, int64_t index, tffi_value gradient) {
    const optim_algorithm *algorithm = self->algorithm;
    tffi_value parameter = group->parameters.items[index];
    candidate result = {.operands = {parameter, gradient}, .state = &group->states[index]};
    bool sparse = job->api->describe(job, gradient).layout != TFFI_STRIDED;
    if (sparse && !algorithm->takes_sparse)
        TFFI_FAIL(job, TFFI_ERROR_NOT_IMPLEMENTED, "%s doesn't take sparse gradients",
                  algorithm->name);
    for (int i = 0; i < SLOT_COUNT && algorithm->slots[i].name; i++) {
        optim_option needs = algorithm->slots[i].needs;
        if (needs && group->options.of[needs] == 0)
            continue;
        if (result.state->slots[i].kind == TFFI_NONE)
            result.state->slots[i] = job->api->hold(job, TFFI_CALL(job, "zeros_like", parameter));
        result.operands[FIRST_SLOT + i] = result.state->slots[i];
    }
    tffi_array array = job->api->describe(job, parameter);
    if (array.dtype >= TFFI_COMPLEX32 && array.dtype <= TFFI_COMPLEX128 && !sparse) {
        view_as_real(job, result.operands);
        array = job->api->describe(job, result.operands[PARAMETER]);
    }
    result.key.step = result.state->steps + 1;
    result.key.device = array.device;
    result.key.dtype = array.dtype;
    result.key.fusable = algorithm->fused && is_fusable(job, result.operands, &array);
    return result;
}

static tffi_value operand_list(tffi_job *job, const candidate *candidates, int64_t count,
                               int operand) {
    if (candidates->operands[operand].kind == TFFI_NONE)
        return tffi_list(NULL, 0);
    tffi_value list = inspect_new_list(job, count);
    for (int64_t i = 0; i < list.count; i++)
        list.items[i] = candidates[i].operands[operand];
    return list;
}

static void update(tffi_job *job, const optim_optimizer *self, const optim_group *group,
                   const candidate *candidates, int64_t count) {
    optim_batch batch = {.parameters = operand_list(job, candidates, count, PARAMETER),
                         .gradients = operand_list(job, candidates, count, GRADIENT),
                         .step = candidates->key.step,
                         .device = tffi_tagged(TFFI_DEVICE, candidates->key.device)};
    for (int i = 0; i < SLOT_COUNT; i++)
        batch.slots[i] = operand_list(job, candidates, count, FIRST_SLOT + i);
    if (candidates->key.fusable) {
        self->algorithm->fused(job, group->options.of, &batch);
        /* Or else a graph that saved the old weights would silently use the new ones. */
        TFFI_CALL(job, "autograd::_bump_versions", batch.parameters);
    } else {
        self->algorithm->unfused(job, group->options.of, &batch);
    }
    for (int64_t i = 0; i < count && !job->status; i++)
        candidates[i].state->steps += batch.slots[0].count > 0;
}

static void step_group(tffi_job *job, const optim_optimizer *self, const optim_group *group) {
    tffi_value gradients = TFFI_CALL(job, "autograd::_get_gradients", group->parameters);
    candidate *candidates = job->api->allocate(job, gradients.count, sizeof *candidates);
    int64_t count = 0;
    for (int64_t i = 0; i < gradients.count && !job->status; i++)
        if (gradients.items[i].kind != TFFI_NONE)
            candidates[count++] = make_candidate(job, self, group, i, gradients.items[i]);
    if (job->status || count == 0)
        return;
    qsort(candidates, (size_t)count, sizeof *candidates, compare_keys);
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && compare_keys(&candidates[first], &candidates[end]) == 0)
            end++;
        int64_t mark = job->api->mark(job);
        update(job, self, group, &candidates[first], end - first);
        job->api->rewind(job, mark);
    }
}

static tffi_value step(tffi_job *job, optim_optimizer *self, const tffi_value *args) {
    (void)args;
    for (int64_t i = 0; i < self->group_count; i++)
        optim_options_refresh(job, &self->groups[i].options);
    for (int64_t i = 0; i < self->group_count; i++)
        step_group(job, self, &self->groups[i]);
    return tffi_none();
}

static tffi_value zero_grad(tffi_job *job, optim_optimizer *self, const tffi_value *args) {
    for (int64_t i = 0; i < self->group_count; i++) {
        tffi_value parameters = self->groups[i].parameters;
        if (args[1].integer) {
            TFFI_CALL(job, "autograd::_set_gradients", parameters, tffi_none());
            continue;
        }
        tffi_value gradients = optim_gradients(job, parameters);
        for (int64_t j = 0; j < gradients.count; j++) {
            if (job->api->describe(job, gradients.items[j]).requires_grad)
                TFFI_CALL(job, "detach_", gradients.items[j]);
            TFFI_CALL(job, "zero_", gradients.items[j]);
        }
    }
    return tffi_none();
}

const tffi_op_def step_ops[] = {
    {"optim::step(Optimizer optimizer) -> ()", OPTIM_METHOD(step),
     .doc = "Updates every parameter that has a gradient."},
    {"optim::zero_grad(Optimizer optimizer, bool set_to_none=True) -> ()", OPTIM_METHOD(zero_grad),
     .doc = "Drops the parameters' gradients, or fills them with zeros."},
    {0}};
