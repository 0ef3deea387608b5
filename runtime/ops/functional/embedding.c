/* Embeddings and one-hot encoding. */
#include "ops/functional/functional.h"

/* Renormalizes, in place and without autograd, the used rows whose norm exceeds max_norm. */
static void renorm_rows(tffi_job *job, tffi_value weight, tffi_value ids, tffi_value max_norm,
                        tffi_value norm_type) {
    if (is_given(max_norm))
        TFFI_CALL(job, "embedding_renorm_", TFFI_CALL(job, "detach", weight),
                  TFFI_CALL(job, "contiguous", ids), max_norm, norm_type);
}

/* To the op, a padding_idx of -1 means none, and not the last row. */
static void prepare_embedding(tffi_job *job, tffi_value *args) {
    enum { INPUT, WEIGHT, PADDING_IDX, MAX_NORM, NORM_TYPE };
    if (args[PADDING_IDX].integer != 0) {
        const tffi_array weight = job->api->describe(job, args[WEIGHT]);
        const int64_t rows = functional_size(&weight, 0), row = args[PADDING_IDX].integer;
        args[PADDING_IDX] =
            row >= -rows && row < rows
                ? tffi_int(row < 0 ? row + rows : row)
                : REFUSE(job, "padding_idx is %" PRId64 ", but the weight has %" PRId64 " rows",
                         row, rows);
    }
    renorm_rows(job, args[WEIGHT], args[INPUT], args[MAX_NORM], args[NORM_TYPE]);
}

enum { IDS, WEIGHT, OFFSETS, MAX_NORM, NORM_TYPE, BY_FREQ, MODE, SPARSE, FACTORS, LAST_OFFSET };

/* Each row of a matrix of ids is a bag. */
static void flatten_bags(tffi_job *job, const tffi_array *ids, tffi_value *args) {
    args[OFFSETS] = TFFI_CALL(job, "arange", tffi_int(0), tffi_int(ids->element_count),
                              tffi_int(ids->shape[1]), tffi_named("dtype", tffi_dtype(ids->dtype)),
                              tffi_named("device", tffi_tagged(TFFI_DEVICE, ids->device)));
    args[LAST_OFFSET] = tffi_bool(0);
    args[IDS] = TFFI_CALL(job, "reshape", args[IDS], tffi_int(-1));
    if (is_given(args[FACTORS]))
        args[FACTORS] = TFFI_CALL(job, "reshape", args[FACTORS], tffi_int(-1));
}

static void check_mode(tffi_job *job, tffi_value *args) {
    enum { SUM, MEAN, MAX };
    args[MODE] =
        functional_choice(job, "mode", args[MODE], (const char *[]){"sum", "mean", "max", NULL});
    if (args[MODE].integer == MAX && (args[BY_FREQ].integer || args[SPARSE].integer))
        REFUSE(job, "mode \"max\" supports neither scale_grad_by_freq nor sparse");
    if (args[MODE].integer != SUM && is_given(args[FACTORS]))
        TFFI_FAIL(job, TFFI_ERROR_NOT_IMPLEMENTED, "per_sample_weights needs mode \"sum\"");
}

static void prepare_bags(tffi_job *job, tffi_value *args) {
    tffi_array ids = job->api->describe(job, args[IDS]),
               table = job->api->describe(job, args[WEIGHT]);
    if (table.dtype == TFFI_INT64 && functional_is_floating(&ids)) {
        job->api->warn(job, "embedding_bag(weight, input) is deprecated: give the input first");
        const tffi_value weight = args[IDS];
        args[IDS] = args[WEIGHT];
        args[WEIGHT] = weight;
        prepare_bags(job, args);
        return;
    }
    const tffi_array factors =
        is_given(args[FACTORS]) ? job->api->describe(job, args[FACTORS]) : ids;
    if (!inspect_same_shape(&factors, &ids))
        REFUSE(job, "per_sample_weights has the shape %s, but the input has %s",
               inspect_shape_text(job, &factors), inspect_shape_text(job, &ids));
    if (table.rank != 2)
        REFUSE(job, "the weight must have 2 dimensions, not %d", table.rank);
    if (ids.rank != (is_given(args[OFFSETS]) ? 1 : 2))
        REFUSE(job, "the input must have 1 dimension with offsets, or 2 without, but has %d",
               ids.rank);
    else if (ids.rank == 2)
        flatten_bags(job, &ids, args);
    check_mode(job, args);
    renorm_rows(job, args[WEIGHT], args[IDS], args[MAX_NORM], args[NORM_TYPE]);
}

#define RENORM "float? max_norm=None, float norm_type=2.0, bool scale_grad_by_freq=False, "

const tffi_op_def embedding_ops[] = {
    {WRAP("embedding(Tensor input, Tensor weight, int? padding_idx=None, " RENORM
          "bool sparse=False) -> Tensor",
          "The weight's rows at these ids. `max_norm` first shortens them, in the weight itself.",
          "embedding(weight, input, padding_idx or -1, scale_grad_by_freq, sparse)",
          prepare_embedding),
     .roles = "input=index padding_idx=index"},
    {WRAP("embedding_bag(Tensor input, Tensor weight, Tensor? offsets=None, " RENORM
          "str mode=\"mean\", bool sparse=False, Tensor? per_sample_weights=None, "
          "bool include_last_offset=False, int? padding_idx=None) -> Tensor",
          "The sum, mean or maximum of the embeddings in each bag: a row of the input, or a run of "
          "it that starts at an offset.",
          "embedding_bag(weight, input, offsets, scale_grad_by_freq, mode, sparse, "
          "per_sample_weights, include_last_offset, padding_idx)[0]",
          prepare_bags),
     /* In the deprecated order, the ids are the second argument. */
     .roles = "input=label weight=label offsets=index padding_idx=index"},
    {WRAP("one_hot(Tensor input, int num_classes=-1) -> Tensor",
          "Adds a dimension of classes, with 1 at each label and 0 elsewhere.", "one_hot"),
     .roles = "input=index"},
    {0},
};
