/* Functions that PyTorch writes in its Python layer, each a short step from an op of libtorch. */
#include <inttypes.h>

#include "builtins/builtins.h"
#include "text.h"

/* Passes the arguments on, in order, to the op that the definition names. */
static tffi_value forward(tffi_job *job, const tffi_value *args) {
    return job->api->call(job, job->data, args, job->count);
}

static tffi_value cross_entropy(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "cross_entropy_loss", args[0], args[1], args[2], args[4], args[3],
                     args[5]);
}

static tffi_value dropout(tffi_job *job, const tffi_value *args) {
    return job->api->call(job, args[3].integer ? "dropout_" : "dropout.default", args, 3);
}

static tffi_value norm(tffi_job *job, const tffi_value *args) {
    tffi_value order = args[1], dims = args[2], dtype = tffi_named("dtype", args[4]);
    if (order.kind == TFFI_NONE ||
        (order.kind == TFFI_STRING && text_is(order.text, (size_t)order.count, "fro")))
        order = tffi_int(2);
    const char *op = order.kind == TFFI_STRING ? "linalg_norm.ord_str" : "linalg_vector_norm";
    return TFFI_CALL(job, op, args[0], order, dims, args[3], dtype);
}

static tffi_value normalize(tffi_job *job, const tffi_value *args) {
    tffi_value length =
        TFFI_CALL(job, "linalg_vector_norm", args[0], args[1], args[2], tffi_bool(1));
    return TFFI_CALL(job, "div", args[0], TFFI_CALL(job, "clamp_min", length, args[3]));
}

static tffi_value nonzero(tffi_job *job, const tffi_value *args) {
    tffi_value found =
        TFFI_CALL(job, args[1].integer ? "nonzero_numpy" : "nonzero.default", args[0]);
    return args[1].integer ? tffi_tuple(found.items, found.count) : found;
}

static tffi_value tensordot(tffi_job *job, const tffi_value *args) {
    int64_t count = args[2].integer;
    if (count < 0 || count > job->api->describe(job, args[0]).rank ||
        count > job->api->describe(job, args[1]).rank)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                         "dims must lie between 0 and the rank of each tensor, but is %" PRId64,
                         count);
    tffi_value *dims = job->api->allocate(job, 2 * count, sizeof *dims);
    if (job->status != TFFI_OK)
        return tffi_none();
    for (int64_t i = 0; i < 2 * count; i++)
        dims[i] = tffi_int(i - count);
    return TFFI_CALL(job, "tensordot.default", args[0], args[1], tffi_list(dims, count),
                     tffi_list(dims + count, count));
}

static tffi_value unique(tffi_job *job, const tffi_value *args) {
    tffi_value found = args[4].kind == TFFI_NONE ? job->api->call(job, "_unique2", args, 4)
                                                 : TFFI_CALL(job, "unique_dim", args[0], args[4],
                                                             args[1], args[2], args[3]);
    if (job->status != TFFI_OK)
        return tffi_none();
    tffi_value wanted[3] = {tffi_named("output", found.items[0])};
    int64_t count = 1;
    if (args[2].integer)
        wanted[count++] = tffi_named("inverse_indices", found.items[1]);
    if (args[3].integer)
        wanted[count++] = tffi_named("counts", found.items[2]);
    return count == 1 ? tffi_named(NULL, wanted[0])
                      : job->api->copy(job, tffi_tuple(wanted, count));
}

/* A schema has no varying count of parameters, so these take up to six tensors one by one. */
enum { OPERAND_COUNT = 6 };
#define OPERANDS                                                                                   \
    "Tensor a, Tensor? b=None, Tensor? c=None, Tensor? d=None, Tensor? e=None, Tensor? f=None"

static tffi_value operands(tffi_job *job, const tffi_value *args) {
    tffi_value *items = job->api->allocate(job, OPERAND_COUNT, sizeof *items);
    int64_t count = 0;
    for (int i = 0; items && i < OPERAND_COUNT; i++)
        if (args[i].kind != TFFI_NONE)
            items[count++] = args[i];
    return tffi_list(items, count);
}

static tffi_value forward_operands(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, job->data, operands(job, args));
}

static tffi_value einsum(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "einsum.default", args[0], operands(job, args + 1));
}

static tffi_value meshgrid(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "meshgrid.indexing", operands(job, args),
                     tffi_named("indexing", args[OPERAND_COUNT]));
}

#define ONE_BY_ONE(name, result)                                                                   \
    {                                                                                              \
        .schema = "aten::" name ".operands(" OPERANDS ") -> " result, .kernel = forward_operands,  \
        .data = name ".default", .doc = "As " name ", with the tensors given one by one.",         \
        .flags = TFFI_OP_QUICK                                                                     \
    }

#define NORM_OPTIONS "int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor"

static const tffi_op_def function_ops[] = {
    {.schema =
         "aten::cross_entropy(Tensor input, Tensor target, Tensor? weight=None, *, "
         "int ignore_index=-100, str reduction=\"mean\", float label_smoothing=0.0) -> Tensor",
     .kernel = cross_entropy,
     .doc = "The cross entropy of logits with class labels or probabilities.",
     .roles = "target=label ignore_index=index",
     .flags = TFFI_OP_QUICK},
    {.schema = "aten::dropout.functional(Tensor input, float p=0.5, bool training=True, "
               "bool inplace=False) -> Tensor",
     .kernel = dropout,
     .doc = "Dropout with the parameters and defaults of torch.nn.functional.",
     .flags = TFFI_OP_QUICK},
    {.schema = "aten::logsigmoid(Tensor input) -> Tensor",
     .kernel = forward,
     .data = "log_sigmoid",
     .doc = "The logarithm of the sigmoid.",
     .flags = TFFI_OP_QUICK},
    {.schema = "aten::norm.any_dim(Tensor self, Scalar? p=None, " NORM_OPTIONS,
     .kernel = norm,
     .doc = "The p-norm over some dimensions or all. p is 2 unless given.",
     .roles = "dim=dim",
     .flags = TFFI_OP_METHOD | TFFI_OP_QUICK},
    {.schema = "aten::norm.named(Tensor self, str p, " NORM_OPTIONS,
     .kernel = norm,
     .doc = "The Frobenius norm for p=\"fro\", or the nuclear norm for p=\"nuc\".",
     .roles = "dim=dim",
     .flags = TFFI_OP_METHOD | TFFI_OP_QUICK},
    {.schema =
         "aten::normalize(Tensor input, float p=2.0, int[1] dim=1, float eps=1e-12) -> Tensor",
     .kernel = normalize,
     .doc = "Divides by the p-norm along `dim`, or by `eps` where that is larger.",
     .roles = "dim=dim",
     .flags = TFFI_OP_QUICK},
    {.schema = "aten::nonzero.as_tuple(Tensor self, *, bool as_tuple) -> Any",
     .kernel = nonzero,
     .doc = "The indices of the nonzero elements: with `as_tuple`, a tensor for each dimension.",
     .roles = "-> index",
     .flags = TFFI_OP_METHOD | TFFI_OP_QUICK},
    {.schema = "aten::tensordot.count(Tensor a, Tensor b, int dims=2) -> Tensor",
     .kernel = tensordot,
     .doc = "Contracts the last `dims` dimensions of `a` with the first of `b`.",
     .flags = TFFI_OP_QUICK},
    {.schema = "aten::unique(Tensor self, bool sorted=True, bool return_inverse=False, "
               "bool return_counts=False, int? dim=None) -> Any",
     .kernel = unique,
     .doc = "The distinct elements, or slices along `dim`. If more is asked for, a tuple of "
            "`output` with `inverse_indices`, `counts` or both.",
     .roles = "dim=dim -> inverse_indices=index",
     .flags = TFFI_OP_METHOD | TFFI_OP_QUICK},
    {.schema = "aten::einsum.operands(str equation, " OPERANDS ") -> Tensor",
     .kernel = einsum,
     .doc = "As einsum, with the tensors given one by one.",
     .flags = TFFI_OP_QUICK},
    {.schema = "aten::meshgrid.operands(" OPERANDS ", *, str indexing=\"ij\") -> Tensor[]",
     .kernel = meshgrid,
     .doc = "As meshgrid, with the tensors given one by one.",
     .flags = TFFI_OP_QUICK},
    ONE_BY_ONE("block_diag", "Tensor"),
    ONE_BY_ONE("broadcast_tensors", "Tensor[]"),
    ONE_BY_ONE("cartesian_prod", "Tensor"),
    {0},
};
BUILTIN_OPS(function_ops);
