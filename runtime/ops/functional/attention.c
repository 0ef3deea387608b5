/* Attention. Inside, tensors are (length, batch, features) until their heads are split. */
#include <math.h>

#include "ops/functional/functional.h"

/* clang-format off */
enum {
    QUERY, KEY, VALUE, EMBED_DIM, HEADS, IN_WEIGHT, IN_BIAS, BIAS_K, BIAS_V, ADD_ZERO, DROPOUT,
    OUT_WEIGHT, OUT_BIAS, TRAINING, PADDING_MASK, NEED_WEIGHTS, MASK, SEPARATE, Q_WEIGHT, K_WEIGHT,
    V_WEIGHT, STATIC_K, STATIC_V, AVERAGE, IS_CAUSAL
};
/* clang-format on */

typedef struct attention {
    tffi_job *job;
    const tffi_value *args;
    tffi_value parts[3];           /* the query, key and value, at each stage */
    tffi_value mask, padding_mask; /* to add to the scores, or None */
    int64_t length, batch, features, heads, head_size;
    bool is_batched, is_causal;
} attention;

static int64_t size_of(tffi_job *job, tffi_value tensor, int32_t dim) {
    const tffi_array array = job->api->describe(job, tensor);
    return functional_size(&array, dim);
}

#define SHAPE(...)                                                                                 \
    &(tffi_array) {                                                                                \
        .shape = (const int64_t[]){__VA_ARGS__},                                                   \
        .rank = sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)                           \
    }

static void require_shape(tffi_job *job, const char *name, tffi_value tensor,
                          const tffi_array *wanted) {
    if (!is_given(tensor)) {
        REFUSE(job, "%s must be given", name);
        return;
    }
    const tffi_array given = job->api->describe(job, tensor);
    if (!inspect_same_shape(&given, wanted))
        REFUSE(job, "%s must have the shape %s, not %s", name, inspect_shape_text(job, wanted),
               inspect_shape_text(job, &given));
}

static void measure(attention *state) {
    tffi_job *job = state->job;
    const tffi_value *args = state->args;
    const tffi_array query = job->api->describe(job, args[QUERY]);
    const tffi_array key = job->api->describe(job, args[KEY]);
    const tffi_array value = job->api->describe(job, args[VALUE]);
    state->is_batched = query.rank == 3;
    state->length = functional_size(&query, 0);
    state->batch = state->is_batched ? query.shape[1] : 1;
    state->features = functional_size(&query, -1);
    state->heads = args[HEADS].integer;
    if (query.rank < 2 || query.rank > 3 || key.rank != query.rank || value.rank != query.rank)
        REFUSE(job, "query, key and value must all have 2 dimensions or all 3, not %d, %d and %d",
               query.rank, key.rank, value.rank);
    if (state->features != args[EMBED_DIM].integer)
        REFUSE(job, "the query has %" PRId64 " features, but embed_dim_to_check is %" PRId64,
               state->features, args[EMBED_DIM].integer);
    if (state->heads < 1 || state->heads > state->features || state->features % state->heads != 0)
        REFUSE(job, "%" PRId64 " features don't divide into %" PRId64 " heads", state->features,
               state->heads);
    else
        state->head_size = state->features / state->heads;
    for (int32_t dim = 0; dim < key.rank - args[SEPARATE].integer; dim++)
        if (key.shape[dim] != functional_size(&value, dim))
            REFUSE(job, "the key has the shape %s, but the value has %s",
                   inspect_shape_text(job, &key), inspect_shape_text(job, &value));
    for (int i = QUERY; i <= VALUE; i++)
        state->parts[i] =
            state->is_batched ? args[i] : TFFI_CALL(job, "unsqueeze", args[i], tffi_int(1));
}

/* ---- Masks --------------------------------------------------------------------------------- */

/* True means "don't attend", and becomes minus infinity. */
static tffi_value additive(const attention *state, const char *name, tffi_value mask) {
    tffi_job *job = state->job;
    if (!is_given(mask))
        return mask;
    const tffi_array array = job->api->describe(job, mask);
    if (functional_is_floating(&array))
        return mask;
    if (array.dtype != TFFI_BOOLEAN)
        return REFUSE(job, "%s must have the dtype bool or a floating one", name);
    tffi_value dtype = tffi_dtype(job->api->describe(job, state->args[QUERY]).dtype);
    return TFFI_CALL(job, "masked_fill_",
                     TFFI_CALL(job, "zeros_like", mask, tffi_named("dtype", dtype)), mask,
                     tffi_float(-INFINITY));
}

static void read_masks(attention *state) {
    tffi_job *job = state->job;
    tffi_value mask = state->args[MASK], padding = state->args[PADDING_MASK];
    if (is_given(mask) && is_given(padding) &&
        job->api->describe(job, mask).dtype != job->api->describe(job, padding).dtype)
        job->api->warn(job, "giving key_padding_mask and attn_mask different dtypes is deprecated");
    if (state->args[IS_CAUSAL].integer && !is_given(mask))
        REFUSE(job, "is_causal only says that attn_mask is causal, so attn_mask must be given");
    if (is_given(padding) && !state->is_batched)
        padding = TFFI_CALL(job, "unsqueeze", padding, tffi_int(0));
    state->padding_mask = additive(state, "key_padding_mask", padding);

    /* Where nothing else needs the mask, the fused kernel makes a causal one itself. */
    state->is_causal =
        state->args[IS_CAUSAL].integer && !is_given(padding) && !state->args[NEED_WEIGHTS].integer;
    if (!is_given(mask) || state->is_causal)
        return;
    const int64_t keys = size_of(job, state->args[KEY], 0);
    const bool is_shared = job->api->describe(job, mask).rank == 2;
    require_shape(job, "attn_mask", mask,
                  is_shared ? SHAPE(state->length, keys)
                            : SHAPE(state->batch * state->heads, state->length, keys));
    mask = additive(state, "attn_mask", mask);
    state->mask = is_shared ? TFFI_CALL(job, "unsqueeze", mask, tffi_int(0)) : mask;
}

/* Lets every query attend to one more key, at the end. */
static void widen_masks(attention *state) {
    tffi_job *job = state->job;
    if (is_given(state->mask))
        state->mask = TFFI_CALL(job, "pad", state->mask, INTS(job, 0, 1));
    if (is_given(state->padding_mask))
        state->padding_mask = TFFI_CALL(job, "pad", state->padding_mask, INTS(job, 0, 1));
}

static void merge_masks(attention *state, int64_t keys) {
    tffi_job *job = state->job;
    tffi_value padding = state->padding_mask;
    if (!is_given(padding))
        return;
    require_shape(job, "key_padding_mask", padding, SHAPE(state->batch, keys));
    padding = TFFI_CALL(job, "view", padding, INTS(job, state->batch, 1, 1, keys));
    padding = TFFI_CALL(job, "expand", padding, INTS(job, -1, state->heads, -1, -1));
    padding = TFFI_CALL(job, "reshape", padding, INTS(job, state->batch * state->heads, 1, keys));
    state->mask = is_given(state->mask) ? TFFI_CALL(job, "add", state->mask, padding) : padding;
}

/* ---- Projections --------------------------------------------------------------------------- */

/* The rows of a packed weight or bias that belong to some of the three parts. */
static tffi_value rows_for(const attention *state, tffi_value packed, int first, int count) {
    return count == 3 || !is_given(packed)
               ? packed
               : TFFI_CALL(state->job, "narrow", packed, tffi_int(0),
                           tffi_int(first * state->features), tffi_int(count * state->features));
}

/* Where the query, key and value are the same tensor, one matrix product projects them all. */
static void project(attention *state, int first, int count, tffi_value weight) {
    tffi_job *job = state->job;
    tffi_value all = TFFI_CALL(job, "linear", state->parts[first], weight,
                               rows_for(state, state->args[IN_BIAS], first, count));
    state->parts[first] = all;
    if (count == 1)
        return;
    all = TFFI_CALL(job, "unflatten", all, tffi_int(-1), INTS(job, count, state->features));
    all = TFFI_CALL(job, "contiguous", TFFI_CALL(job, "permute", all, INTS(job, 2, 0, 1, 3)));
    all = TFFI_CALL(job, "unbind", all);
    for (int i = 0; i < all.count; i++)
        state->parts[first + i] = inspect_item(all, i);
}

static void project_inputs(attention *state) {
    static const char *const names[] = {"q_proj_weight", "k_proj_weight", "v_proj_weight"};
    tffi_job *job = state->job;
    const tffi_value *args = state->args;
    if (is_given(args[IN_BIAS]))
        require_shape(job, "in_proj_bias", args[IN_BIAS], SHAPE(3 * state->features));
    for (int i = QUERY; args[SEPARATE].integer && i <= VALUE; i++) {
        require_shape(job, names[i], args[Q_WEIGHT + i],
                      SHAPE(state->features, size_of(job, args[i], -1)));
        project(state, i, 1, args[Q_WEIGHT + i]);
    }
    if (args[SEPARATE].integer)
        return;
    require_shape(job, "in_proj_weight", args[IN_WEIGHT],
                  SHAPE(3 * state->features, state->features));
    for (int i = QUERY, count; i <= VALUE; i += count) {
        bool shares = state->is_batched && args[i].handle == args[VALUE].handle &&
                      args[KEY].handle == args[VALUE].handle;
        count = shares ? 3 - i : 1;
        project(state, i, count, rows_for(state, args[IN_WEIGHT], i, count));
    }
}

static void append_biases(attention *state) {
    tffi_job *job = state->job;
    const tffi_value *args = state->args;
    if (is_given(args[BIAS_K]) != is_given(args[BIAS_V]))
        REFUSE(job, "give both of bias_k and bias_v, or neither");
    if (!is_given(args[BIAS_K]))
        return;
    if (is_given(args[STATIC_K]) || is_given(args[STATIC_V]))
        REFUSE(job, "bias_k and bias_v can't be added to a static key or value");
    for (int i = KEY; i <= VALUE; i++) {
        tffi_value bias =
            TFFI_CALL(job, "repeat", args[BIAS_K + i - KEY], INTS(job, 1, state->batch, 1));
        state->parts[i] = TFFI_CALL(job, "cat", tffi_list(TFFI_ITEMS(state->parts[i], bias)));
    }
    widen_masks(state);
}

/* Each part becomes (batch * heads, length, head size). */
static void split_heads(attention *state) {
    tffi_job *job = state->job;
    const int64_t count = state->batch * state->heads;
    for (int i = QUERY; i <= VALUE; i++) {
        tffi_value part = i == QUERY ? tffi_none() : state->args[STATIC_K + i - KEY];
        if (is_given(part)) {
            require_shape(job, i == KEY ? "static_k" : "static_v", part,
                          SHAPE(count, size_of(job, part, 1), state->head_size));
        } else {
            part = state->parts[i];
            part = TFFI_CALL(job, "view", part,
                             INTS(job, size_of(job, part, 0), count, state->head_size));
            part = TFFI_CALL(job, "transpose", part, tffi_int(0), tffi_int(1));
        }
        if (i != QUERY && state->args[ADD_ZERO].integer)
            part = TFFI_CALL(job, "pad", part, INTS(job, 0, 0, 0, 1));
        state->parts[i] = part;
    }
    if (state->args[ADD_ZERO].integer)
        widen_masks(state);
}

/* ---- Attending. Each gives (length, batch * heads, head size), in any grouping. ------------- */

static tffi_value attend_in_steps(const attention *state, tffi_value dropout, tffi_value *weights) {
    tffi_job *job = state->job;
    const tffi_value scale = tffi_float(sqrt(1 / (double)state->head_size));
    tffi_value query = TFFI_CALL(job, "mul", state->parts[QUERY], scale);
    tffi_value key = TFFI_CALL(job, "mT", state->parts[KEY]);
    /* The scores are the largest tensor, and are dropped before the next of their size is made. */
    const int64_t mark = job->api->mark(job);
    tffi_value scores = is_given(state->mask) ? TFFI_CALL(job, "baddbmm", state->mask, query, key)
                                              : TFFI_CALL(job, "bmm", query, key);
    tffi_value held = job->api->hold(job, TFFI_CALL(job, "softmax", scores, tffi_int(-1)));
    job->api->rewind(job, mark);
    *weights = job->api->copy(job, held);
    job->api->release(&held);
    if (dropout.real > 0)
        *weights = TFFI_CALL(job, "functional::dropout", *weights, dropout);
    tffi_value mixed = TFFI_CALL(job, "bmm", *weights, state->parts[VALUE]);
    return TFFI_CALL(job, "transpose", mixed, tffi_int(0), tffi_int(1));
}

static tffi_value by_batch_and_head(const attention *state, tffi_value tensor) {
    tffi_job *job = state->job;
    return TFFI_CALL(job, "unflatten", tensor, tffi_int(0), INTS(job, state->batch, state->heads));
}

static tffi_value attend_fused(const attention *state, tffi_value dropout) {
    tffi_job *job = state->job;
    tffi_value mask = state->mask, parts[3];
    if (is_given(mask))
        mask = size_of(job, mask, 0) == 1 ? TFFI_CALL(job, "unsqueeze", mask, tffi_int(0))
                                          : by_batch_and_head(state, mask);
    for (int i = QUERY; i <= VALUE; i++)
        parts[i] = by_batch_and_head(state, state->parts[i]);
    tffi_value mixed = TFFI_CALL(job, "scaled_dot_product_attention", parts[QUERY], parts[KEY],
                                 parts[VALUE], mask, dropout, tffi_bool(state->is_causal));
    return TFFI_CALL(job, "permute", mixed, INTS(job, 2, 0, 1, 3));
}

static tffi_value multi_head_attention(tffi_job *job, const tffi_value *args) {
    attention state = {job, args};
    measure(&state);
    if (job->status)
        return tffi_none();
    read_masks(&state);
    project_inputs(&state);
    append_biases(&state);
    split_heads(&state);
    merge_masks(&state, size_of(job, state.parts[KEY], 1));

    tffi_value dropout = args[TRAINING].integer ? args[DROPOUT] : tffi_float(0),
               weights = tffi_none();
    tffi_value output = args[NEED_WEIGHTS].integer ? attend_in_steps(&state, dropout, &weights)
                                                   : attend_fused(&state, dropout);
    output =
        TFFI_CALL(job, "reshape", output, INTS(job, state.length * state.batch, state.features));
    output = TFFI_CALL(job, "linear", output, args[OUT_WEIGHT], args[OUT_BIAS]);
    if (state.is_batched)
        output =
            TFFI_CALL(job, "unflatten", output, tffi_int(0), INTS(job, state.length, state.batch));
    if (is_given(weights)) {
        weights = by_batch_and_head(&state, weights);
        if (args[AVERAGE].integer)
            weights = TFFI_CALL(job, "mean", weights, tffi_int(1));
        if (!state.is_batched)
            weights = TFFI_CALL(job, "squeeze", weights, tffi_int(0));
    }
    return TFFI_RESULTS(job, output, weights);
}

const tffi_op_def attention_ops[] = {
    {WRAP(
        "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, "
        "Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, *, float? scale=None, "
        "bool enable_gqa=False) -> Tensor",
        "Attention over the last two dimensions. In a bool mask, true means \"attend\".",
        "scaled_dot_product_attention")},
    {KERNEL(
        "multi_head_attention_forward(Tensor query, Tensor key, Tensor value, "
        "int embed_dim_to_check, int num_heads, Tensor? in_proj_weight, Tensor? in_proj_bias, "
        "Tensor? bias_k, Tensor? bias_v, bool add_zero_attn, float dropout_p, "
        "Tensor out_proj_weight, Tensor? out_proj_bias, bool training=True, "
        "Tensor? key_padding_mask=None, bool need_weights=True, Tensor? attn_mask=None, "
        "bool use_separate_proj_weight=False, Tensor? q_proj_weight=None, "
        "Tensor? k_proj_weight=None, Tensor? v_proj_weight=None, Tensor? static_k=None, "
        "Tensor? static_v=None, bool average_attn_weights=True, bool is_causal=False) "
        "-> (Tensor attn_output, Tensor? attn_output_weights)",
        "Attention with several heads, between its projections, on inputs shaped (length, batch, "
        "features). In a bool mask, true means \"don't attend\".",
        multi_head_attention)},
    {0},
};
