/* Functions that PyTorch writes in its Python layer, each a short step from an op of libtorch.
 *
 * A binding's function or method NAME is torch::NAME where that exists. The overloads in aten::
 * only take calls that no schema of libtorch does. */
#include "ops/functional/functional.h"

static void check_centring(tffi_job *job, tffi_value *args) {
    enum { CENTER = 5, ALIGN_TO_WINDOW = 10 };
    if (args[CENTER].integer && is_given(args[ALIGN_TO_WINDOW]))
        REFUSE(job, "stft: align_to_window needs center=False");
}

static void encode_compute_mode(tffi_job *job, tffi_value *args) {
    static const char *const modes[] = {"use_mm_for_euclid_dist_if_necessary",
                                        "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist",
                                        NULL};
    args[3] = functional_choice(job, "compute_mode", args[3], modes);
}

static tffi_value range_of(tffi_job *job, int64_t first, int64_t count) {
    tffi_value list = inspect_new_list(job, count);
    for (int64_t i = 0; i < list.count; i++)
        list.items[i] = tffi_int(first + i);
    return list;
}

/* Calls an op with the arguments, less the keywords that are None. */
static tffi_value call_given(tffi_job *job, const char *op, const tffi_value *args, int64_t count) {
    tffi_value given = inspect_new_list(job, count);
    given.count = 0;
    for (int64_t i = 0; i < count && !job->status; i++)
        if (!args[i].name || is_given(args[i]))
            given.items[given.count++] = args[i];
    return job->api->call(job, op, given.items, given.count);
}

static tffi_value norm(tffi_job *job, const tffi_value *args) {
    enum { SELF, P, DIM, KEEPDIM, OUTPUT, DTYPE };
    const tffi_array array = job->api->describe(job, args[SELF]);
    const bool is_frobenius = inspect_is_text(args[P], "fro") && args[DIM].count <= 2;
    const tffi_value order = is_frobenius || !is_given(args[P]) ? tffi_int(2) : args[P];
    const char *op = order.kind == TFFI_STRING      ? "linalg_matrix_norm"
                     : array.layout == TFFI_STRIDED ? "linalg_vector_norm"
                                                    : "norm";
    const bool lists_dims = order.kind == TFFI_STRING || array.layout != TFFI_STRIDED;
    const tffi_value dims =
        is_given(args[DIM]) || !lists_dims ? args[DIM] : range_of(job, 0, array.rank);
    return call_given(job, op,
                      TFFI_ITEMS(args[SELF], order, dims, args[KEEPDIM],
                                 tffi_named("dtype", args[DTYPE]),
                                 tffi_named("out", args[OUTPUT])));
}

static tffi_value nonzero(tffi_job *job, const tffi_value *args) {
    tffi_value result =
        TFFI_CALL(job, args[1].integer ? "nonzero_numpy" : "nonzero.default", args[0]);
    return args[1].integer ? tffi_tuple(result.items, result.count) : result;
}

/* `dims` is a count, a pair of lists, or a tensor that holds either. */
static tffi_value tensordot(tffi_job *job, const tffi_value *args) {
    enum { A, B, DIMS, OUTPUT };
    tffi_value dims = args[DIMS], pair[2];
    if (dims.kind == TFFI_TENSOR) {
        bool is_count = job->api->describe(job, dims).element_count == 1;
        dims = TFFI_CALL(job, is_count ? "item" : "unbind", TFFI_CALL(job, "long", dims));
    }
    if (dims.kind == TFFI_INT) {
        if (dims.integer < 0 || dims.integer > job->api->describe(job, args[A]).rank ||
            dims.integer > job->api->describe(job, args[B]).rank)
            return REFUSE(job,
                          "dims must lie between 0 and the rank of each tensor, but is %" PRId64,
                          dims.integer);
        pair[0] = range_of(job, -dims.integer, dims.integer);
        pair[1] = range_of(job, 0, dims.integer);
    } else if (dims.count != 2) {
        return REFUSE(job, "dims must be a count, or a list of dimensions for each tensor");
    }
    for (int64_t i = 0; i < dims.count; i++) {
        pair[i] = inspect_item(dims, i);
        if (pair[i].kind == TFFI_TENSOR)
            pair[i] = TFFI_CALL(job, "unbind", pair[i]);
    }
    const tffi_value out = tffi_named("out", job->count > OUTPUT ? args[OUTPUT] : tffi_none());
    return call_given(job, "tensordot", TFFI_ITEMS(args[A], args[B], pair[0], pair[1], out));
}

/* Keeps those of the three results of libtorch's unique ops that the caller asked for. */
static tffi_value keep_wanted(tffi_job *job, tffi_value result, tffi_value inverse,
                              tffi_value counts) {
    if (job->status)
        return tffi_none();
    tffi_value wanted[3] = {tffi_named("output", result.items[0])};
    int64_t count = 1;
    if (inverse.integer)
        wanted[count++] = tffi_named("inverse_indices", result.items[1]);
    if (counts.integer)
        wanted[count++] = tffi_named("counts", result.items[2]);
    return count == 1 ? tffi_named(NULL, wanted[0])
                      : job->api->copy(job, tffi_tuple(wanted, count));
}

static tffi_value unique(tffi_job *job, const tffi_value *args) {
    tffi_value result = is_given(args[4]) ? TFFI_CALL(job, "unique_dim", args[0], args[4], args[1],
                                                      args[2], args[3])
                                          : job->api->call(job, "_unique2", args, 4);
    return keep_wanted(job, result, args[2], args[3]);
}

static tffi_value unique_consecutive(tffi_job *job, const tffi_value *args) {
    return keep_wanted(job, job->api->call(job, "unique_consecutive", args, 4), args[1], args[2]);
}

static tffi_value lu(tffi_job *job, const tffi_value *args) {
    enum { SELF, PIVOT, GET_INFOS, OUTPUTS };
    const int64_t count = 2 + args[GET_INFOS].integer;
    const tffi_value outputs = args[OUTPUTS];
    if (is_given(outputs) && outputs.count != count)
        return TFFI_FAIL(job, TFFI_ERROR_TYPE, "lu: out must have %" PRId64 " tensors", count);
    tffi_value result = TFFI_CALL(job, "_lu_with_info", args[SELF], args[PIVOT],
                                  tffi_bool(!args[GET_INFOS].integer));
    for (int64_t i = 0; i < outputs.count && !job->status; i++) {
        TFFI_CALL(job, "resize_as_", inspect_item(outputs, i), inspect_item(result, i));
        TFFI_CALL(job, "copy_", inspect_item(outputs, i), inspect_item(result, i));
    }
    return tffi_tuple(is_given(outputs) ? outputs.items : result.items, count);
}

static tffi_value unravel_index(tffi_job *job, const tffi_value *args) {
    const tffi_array indices = job->api->describe(job, args[0]);
    const tffi_dtype_info *type = ops_api->dtype_info(indices.dtype);
    if (!type || (type->family != TFFI_FAMILY_SIGNED && type->family != TFFI_FAMILY_UNSIGNED))
        return TFFI_FAIL(job, TFFI_ERROR_TYPE, "unravel_index: indices must be integers");
    tffi_value steps = inspect_new_list(job, args[1].count);
    for (int64_t dim = steps.count - 1, step = 1; dim >= 0; dim--) {
        const int64_t size = args[1].items[dim].integer;
        steps.items[dim] = tffi_int(step);
        if (size < 0 || (dim > 0 && __builtin_mul_overflow(step, size, &step)))
            return REFUSE(job, "unravel_index: shape has a negative size, or too many elements");
    }
    const tffi_value device = tffi_named("device", tffi_tagged(TFFI_DEVICE, indices.device));
    tffi_value result = TFFI_CALL(job, "unsqueeze", args[0], tffi_int(-1));
    result =
        TFFI_CALL(job, "floor_divide", result, TFFI_CALL(job, "torchffi::tensor", steps, device));
    result =
        TFFI_CALL(job, "remainder", result, TFFI_CALL(job, "torchffi::tensor", args[1], device));
    return TFFI_CALL(job, "unbind", result, tffi_int(-1));
}

#define FUNCTION(signature, ...) WRAP_FIELDS("torch::" signature, 0, __VA_ARGS__)
#define METHOD(signature, ...) WRAP_FIELDS("torch::" signature, TFFI_OP_METHOD, __VA_ARGS__)

#define NORM "int[1]? dim=None, bool keepdim=False, "
#define NORM_CALL "torch::norm.default(self, p, dim, keepdim, dtype=dtype)"
#define SPLIT(kind, overload, parameters, call)                                                    \
    kind("split" overload "(Tensor(a) " parameters ", int dim=0) -> Tensor(a)[]",                  \
         "Views of one size along `dim`, or of each size in a list.", call),                       \
        .roles = "dim=dim"
#define TENSORDOT(name, parameters, text)                                                          \
    KERNEL_FIELDS(name "(Tensor a, Tensor b, " parameters, 0, text, tensordot)
#define BY_COUNT "Contracts the last `dims` dimensions of `a` with the first of `b`."
#define UNIQUE(name, options, function, text)                                                      \
    KERNEL_FIELDS(name "(Tensor self, " options "bool return_inverse=False, "                      \
                       "bool return_counts=False, int? dim=None) -> Any",                          \
                  TFFI_OP_METHOD,                                                                  \
                  text " If more is asked for, a tuple of `output` with `inverse_indices`, "       \
                       "`counts` or both.",                                                        \
                  function),                                                                       \
        .roles = "dim=dim -> inverse_indices=index"
/* To the op, a dtype of None is float32, and only one that is left out is int64. */
#define RANDINT(bounds)                                                                            \
    FUNCTION("randint" bounds ", int[] size, *, Generator? generator=None, Tensor(a!)? out=None, " \
             "ScalarType? dtype=None, Layout? layout=None, Device? device=None, "                  \
             "bool? pin_memory=None, bool requires_grad=False) -> Tensor",                         \
             "Random integers from `low`, or 0, to `high` less 1.", "randint")
#define DISTINCT "The distinct elements, or slices along `dim`."

const tffi_op_def torch_ops[] = {
    {METHOD("stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, "
            "Tensor? window=None, bool center=True, str pad_mode=\"reflect\", "
            "bool normalized=False, bool? onesided=None, bool? return_complex=None, "
            "bool? align_to_window=None) -> Tensor",
            "The short-time Fourier transform. With `center`, the signal is first padded.",
            "stft.center(self, n_fft, hop_length, win_length, window, center, pad_mode, "
            "normalized, onesided, return_complex, align_to_window=align_to_window)",
            check_centring)},
    {FUNCTION("cdist(Tensor x1, Tensor x2, float p=2.0, "
              "str compute_mode=\"use_mm_for_euclid_dist_if_necessary\") -> Tensor",
              "The distance between each row of `x1` and each of `x2`.", "cdist",
              encode_compute_mode)},
    {FUNCTION("numel(Tensor self) -> int", "The count of elements.", "numel")},
    {FUNCTION("get_device(Tensor self) -> int", "The number of the tensor's GPU, or -1.",
              "get_device")},
    {RANDINT("(int high")},
    {RANDINT(".low(int low, int high")},
    {METHOD("type(Tensor(a) self, ScalarType dtype, bool non_blocking=False) -> Tensor(a)",
            "The tensor as this dtype.", "to.dtype")},
    {METHOD("to_sparse_coo(Tensor self) -> Tensor", "The tensor in the layout sparse_coo.",
            "to_sparse")},
    {SPLIT(METHOD, "", "self, int split_size", "split.Tensor")},
    {SPLIT(METHOD, ".sizes", "self, int[] split_size", "split_with_sizes")},
    {SPLIT(FUNCTION, ".function", "tensor, int split_size_or_sections", "split.Tensor")},
    {SPLIT(FUNCTION, ".sections", "tensor, int[] split_size_or_sections", "split_with_sizes")},
    {KERNEL_FIELDS("torch::norm(Tensor self, Any p=\"fro\", " NORM
                   "Tensor(a!)? out=None, ScalarType? dtype=None) -> Tensor",
                   TFFI_OP_METHOD,
                   "The p-norm over some dimensions or all. p may also be \"fro\" or \"nuc\".",
                   norm),
     .roles = "dim=dim"},
    {METHOD("norm.dtype(Tensor self, Any p, int[1]? dim, bool keepdim, ScalarType dtype) -> Tensor",
            "The same, with the method's order of parameters.", NORM_CALL),
     .roles = "dim=dim"},
    {TENSORDOT("torch::tensordot", "int dims=2, " OUT, BY_COUNT)},
    {TENSORDOT("torch::tensordot.lists", "int[][] dims, " OUT,
               "Contracts a list of the dimensions of `a` with one of those of `b`."),
     .roles = "dims=dim"},
    {TENSORDOT("torch::tensordot.Tensor", "Tensor dims, " OUT, "Either, with `dims` in a tensor."),
     .roles = "dims=unknown"},
    {UNIQUE("torch::unique", "bool sorted=True, ", unique, DISTINCT)},
    {UNIQUE("torch::unique_consecutive", "", unique_consecutive,
            "The first of each run of equal elements, or of slices along `dim`.")},
    {KERNEL_FIELDS(
        "torch::lu(Tensor A, bool pivot=True, bool get_infos=False, "
        "Tensor(a!)[]? out=None) -> Any",
        TFFI_OP_METHOD,
        "A tuple of `LU` and `pivots`, and `info` if asked for. Prefer linalg_lu_factor.", lu)},
    {KERNEL_FIELDS("torch::unravel_index(Tensor indices, int[] shape) -> Tensor[]", 0,
                   "Row-major positions, as a tensor of coordinates for each dimension.",
                   unravel_index),
     .roles = "indices=index -> index"},
    {0},
};

const tffi_op_def overload_ops[] = {
    {WRAP_FIELDS(
         "aten::cross_entropy(Tensor input, Tensor target, Tensor? weight=None, *, "
         "int ignore_index=-100, str reduction=\"mean\", float label_smoothing=0.0) -> Tensor",
         0, "The cross entropy of logits with class labels or probabilities.",
         "cross_entropy_loss(input, target, weight, reduction, ignore_index, label_smoothing)"),
     .roles = "target=label ignore_index=index"},
    {WRAP_FIELDS("aten::dropout.functional(Tensor input, float p=0.5, bool training=True, " INPLACE,
                 0, "Dropout with the parameters and defaults of torch.nn.functional.", "dropout")},
    {WRAP_FIELDS("aten::logsigmoid(Tensor input) -> Tensor", 0, "The logarithm of the sigmoid.",
                 "log_sigmoid")},
    {WRAP_FIELDS(
         "aten::normalize(Tensor input, float p=2.0, int[1] dim=1, float eps=1e-12) -> Tensor", 0,
         "Divides by the p-norm along `dim`, or by `eps` where that is larger.",
         "functional::normalize"),
     .roles = "dim=dim"},
    {WRAP_FIELDS("aten::norm.any_dim(Tensor self, Scalar? p=None, " NORM
                 "*, ScalarType? dtype=None) -> Tensor",
                 TFFI_OP_METHOD, "The p-norm over some dimensions or all. p is 2 unless given.",
                 NORM_CALL),
     .roles = "dim=dim"},
    {WRAP_FIELDS("aten::norm.named(Tensor self, str p, " NORM
                 "*, ScalarType? dtype=None) -> Tensor",
                 TFFI_OP_METHOD,
                 "The Frobenius norm for p=\"fro\", or the nuclear norm for p=\"nuc\".", NORM_CALL),
     .roles = "dim=dim"},
    {KERNEL_FIELDS("aten::nonzero.as_tuple(Tensor self, *, bool as_tuple) -> Any", TFFI_OP_METHOD,
                   "The indices of the nonzero elements: with `as_tuple`, a tensor for each "
                   "dimension.",
                   nonzero),
     .roles = "-> index"},
    {WRAP_FIELDS("aten::copy_.number(Tensor(a!) self, Scalar src) -> Tensor(a!)", TFFI_OP_METHOD,
                 "Sets every element to a number.", "fill_")},
    {TENSORDOT("aten::tensordot.count", "int dims=2) -> Tensor", BY_COUNT)},
    {UNIQUE("aten::unique", "bool sorted=True, ", unique, DISTINCT)},
    {0},
};
