/* Indexing and reshaping as in R, Julia and Fortran: each dimension is indexed on its own, the
 * result is a copy, and elements are in column-major order. */
#include <inttypes.h>

#include "ops/inspect.h"

/* ---- Column-major order -------------------------------------------------------------------- */

static tffi_value reversed(tffi_job *job, tffi_value tensor, int64_t rank) {
    if (rank <= 2)
        return rank < 2 ? tensor : TFFI_CALL(job, "t", tensor);
    const tffi_value order = inspect_new_list(job, rank);
    for (int64_t i = 0; i < order.count; i++)
        order.items[i] = tffi_int(rank - 1 - i);
    return TFFI_CALL(job, "permute", tensor, order);
}

static tffi_value reverse_dims(tffi_job *job, const tffi_value *args) {
    return reversed(job, args[0], job->api->describe(job, args[0]).rank);
}

static tffi_value reshape_column_major(tffi_job *job, const tffi_value *args) {
    const tffi_value sizes = inspect_reversed(job, args[1]);
    return reversed(job, TFFI_CALL(job, "reshape", reverse_dims(job, args), sizes), sizes.count);
}

/* ---- Subscripts ---------------------------------------------------------------------------- */

/* A sparse tensor has no views, so its ints and slices become positions too. */
static tffi_value as_positions(tffi_job *job, tffi_value subscript, int64_t extent) {
    if (subscript.kind == TFFI_TENSOR)
        return subscript;
    return TFFI_CALL(job, "torchffi::index", TFFI_CALL(job, "arange", tffi_int(extent)),
                     tffi_list(&subscript, 1));
}

/* The view that the ints and slices select. */
static tffi_value strided_part(tffi_job *job, tffi_value self, tffi_value subscripts) {
    static const tffi_value no_bounds[3];
    const tffi_value items = inspect_new_list(job, subscripts.count);
    bool narrows = false;
    for (int64_t i = 0; i < items.count; i++) {
        const tffi_value subscript = inspect_item(subscripts, i);
        const bool is_strided = subscript.kind == TFFI_INT || subscript.kind == TFFI_SLICE;
        items.items[i] = is_strided ? subscript : tffi_span(TFFI_SLICE, no_bounds, 3);
        narrows |= is_strided;
    }
    return narrows ? TFFI_CALL(job, "torchffi::index", self, items) : self;
}

static void check_subscripts(tffi_job *job, tffi_value subscripts, int32_t rank) {
    if (subscripts.count != rank)
        TFFI_FAIL(job, TFFI_ERROR_INDEX, "%" PRId64 " subscripts for a tensor of %d dimensions",
                  subscripts.count, rank);
    for (int64_t i = 0; i < subscripts.count; i++) {
        const uint32_t kind = subscripts.items[i].kind;
        if (kind == TFFI_NONE || kind == TFFI_INT || kind == TFFI_SLICE)
            continue;
        const tffi_array array =
            kind == TFFI_TENSOR ? job->api->describe(job, subscripts.items[i]) : (tffi_array){0};
        if (array.dtype != TFFI_INT64 || array.rank > 1)
            TFFI_FAIL(job, TFFI_ERROR_TYPE,
                      "a subscript must be None, an int, a slice, or an int64 tensor of at most "
                      "one dimension");
    }
}

/* Views go first, so that the copies are as small as they can be. */
static tffi_value extract(tffi_job *job, const tffi_value *args) {
    const tffi_array self = job->api->describe(job, args[0]);
    const bool is_sparse = self.layout != TFFI_STRIDED;
    check_subscripts(job, args[1], self.rank);
    tffi_value selected =
        is_sparse ? TFFI_CALL(job, "to_sparse", args[0]) : strided_part(job, args[0], args[1]);
    bool is_copy = false;
    for (int64_t i = 0, dim = 0; i < self.rank && job->status == TFFI_OK; i++) {
        const tffi_value subscript = inspect_item(args[1], i);
        if (subscript.kind == TFFI_NONE || (!is_sparse && subscript.kind != TFFI_TENSOR)) {
            dim += subscript.kind != TFFI_INT;
            continue;
        }
        tffi_value positions =
            inspect_on_device(job, as_positions(job, subscript, self.shape[i]), self.device);
        const bool drops = job->api->describe(job, positions).rank == 0;
        if (drops)
            positions = TFFI_CALL(job, "unsqueeze", positions, tffi_int(0));
        selected = TFFI_CALL(job, "index_select", selected, tffi_int(dim), positions);
        if (drops)
            selected = TFFI_CALL(job, "select.int", selected, tffi_int(dim), tffi_int(0));
        dim += !drops;
        is_copy = true;
    }
    return is_copy ? selected : TFFI_CALL(job, "clone", selected);
}

static tffi_value extract_linear(tffi_job *job, const tffi_value *args) {
    const tffi_array self = job->api->describe(job, args[0]);
    const tffi_array given = job->api->describe(job, args[1]);
    const tffi_value positions = inspect_on_device(job, args[1], self.device);
    const tffi_value dense =
        self.layout == TFFI_STRIDED ? args[0] : TFFI_CALL(job, "to_dense", args[0]);
    const tffi_value source = reversed(job, dense, self.rank);
    if (given.dtype != TFFI_BOOLEAN)
        return TFFI_CALL(job, "take", source, positions);
    if (!inspect_same_shape(&self, &given))
        TFFI_FAIL(job, TFFI_ERROR_INDEX, "the mask has shape %s, but the tensor has shape %s",
                  inspect_shape_text(job, &given), inspect_shape_text(job, &self));
    return TFFI_CALL(job, "masked_select", source, reversed(job, positions, given.rank));
}

const tffi_op_def extraction_ops[] = {
    {.schema = "torchffi::extract(Tensor self, Any[] subscripts) -> Tensor",
     .kernel = extract,
     .doc =
         "R's and Julia's `self[rows, columns]`, which is a copy. Each dimension has None for all "
         "of it, a slice, an int64 vector of positions, or one position, which drops it. Of a "
         "sparse tensor the copy is in the COO layout.",
     .roles = "subscripts=subscript",
     .flags = TFFI_OP_QUICK},
    {.schema = "torchffi::extract.linear(Tensor self, Tensor positions) -> Tensor",
     .kernel = extract_linear,
     .doc =
         "The same for positions among all the elements, in column-major order, or for a mask of "
         "the shape of `self`. The copy is dense.",
     .roles = "positions=index",
     .flags = TFFI_OP_QUICK},
    {.schema = "torchffi::reverse_dims(Tensor(a) self) -> Tensor(a)",
     .kernel = reverse_dims,
     .doc = "A view with the dimensions in reverse order. Its row-major order is the column-major "
            "order of `self`.",
     .flags = TFFI_OP_QUICK},
    {.schema = "torchffi::reshape_column_major(Tensor(a) self, int[] shape) -> Tensor(a)",
     .kernel = reshape_column_major,
     .doc = "R's and Julia's reshape, which keeps the column-major order of the elements. It is a "
            "view where the strides allow one, and otherwise a copy. One size may be -1.",
     .flags = TFFI_OP_QUICK},
    {0},
};
