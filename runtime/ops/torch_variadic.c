/* Variadic functions of PyTorch's Python layer. A schema can't be variadic, so these take up to
 * twelve operands. More go in a list. */
#include "ops/functional/functional.h"

enum { OPERAND_COUNT = 12 };

/* clang-format off */
#define LATER(type) \
    type " b=None, " type " c=None, " type " d=None, " type " e=None, " type " f=None, " \
    type " g=None, " type " h=None, " type " i=None, " type " j=None, " type " k=None, " \
    type " l=None"
/* clang-format on */
#define OPERANDS "Tensor a, " LATER("Tensor?")

static tffi_value operands(tffi_job *job, const tffi_value *args) {
    int64_t count = 0;
    while (count < OPERAND_COUNT && is_given(args[count]))
        count++;
    for (int64_t i = count; i < OPERAND_COUNT; i++)
        if (is_given(args[i]))
            return TFFI_FAIL(job, TFFI_ERROR_TYPE, "operand %" PRId64 " is None", count + 1);
    return tffi_list(args, count);
}

static tffi_value forward_operands(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, job->data, operands(job, args));
}

static tffi_value meshgrid(tffi_job *job, const tffi_value *args) {
    const tffi_value indexing = args[job->count - 1];
    const tffi_value tensors = args[0].kind == TFFI_LIST ? args[0] : operands(job, args);
    return is_given(indexing)
               ? TFFI_CALL(job, "meshgrid.indexing", tensors, tffi_named("indexing", indexing))
               : TFFI_CALL(job, "meshgrid.default", tensors);
}

static tffi_value einsum(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "einsum.default", args[0], operands(job, args + 1));
}

/* Appends the letters for a list of numbers and ellipses. */
static const char *append_subscripts(tffi_job *job, const char *text, tffi_value list) {
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    if (list.kind != TFFI_LIST)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "einsum: a list of subscripts must follow each tensor");
    for (int64_t i = 0; i < list.count && !job->status; i++) {
        const tffi_value item = list.items[i];
        double number = item.kind == TFFI_INT || item.kind == TFFI_FLOAT ? inspect_real(item) : -1;
        if (item.kind == TFFI_ELLIPSIS)
            text = job->api->format(job, "%s...", text).text;
        else if (number >= 0 && number < sizeof letters - 1 && number == (int)number)
            text = job->api->format(job, "%s%c", text, letters[(int)number]).text;
        else
            REFUSE(job, "einsum: a subscript must be an ellipsis, or an int from 0 to 51");
    }
    return text;
}

static tffi_value einsum_by_lists(tffi_job *job, const tffi_value *args) {
    const tffi_value given = operands(job, args);
    tffi_value tensors = inspect_new_list(job, given.count / 2);
    const char *equation = "";
    for (int64_t i = 0; i < tensors.count; i++) {
        tensors.items[i] = args[2 * i];
        equation = job->api->format(job, "%s%s", equation, i > 0 ? "," : "").text;
        equation = append_subscripts(job, equation, args[2 * i + 1]);
    }
    if (given.count % 2 == 1)
        equation = append_subscripts(job, job->api->format(job, "%s->", equation).text,
                                     args[given.count - 1]);
    return TFFI_CALL(job, "einsum.default", tffi_string(equation), tensors);
}

static tffi_value broadcast_shapes(tffi_job *job, const tffi_value *args) {
    const tffi_value shapes = operands(job, args);
    int64_t rank = 0;
    for (int64_t i = 0; i < shapes.count; i++)
        rank = args[i].count > rank ? args[i].count : rank;
    tffi_value sizes = inspect_new_list(job, rank);
    for (int64_t back = 1; back <= sizes.count; back++) {
        int64_t common = 1;
        for (int64_t i = 0; i < shapes.count; i++) {
            int64_t size = back <= args[i].count ? args[i].items[args[i].count - back].integer : 1;
            if (size < 0 || (size != 1 && common != 1 && size != common))
                return REFUSE(job, "the sizes %" PRId64 " and %" PRId64 " don't broadcast", common,
                              size);
            common = size == 1 ? common : size;
        }
        sizes.items[rank - back] = tffi_int(common);
    }
    return sizes;
}

#define ONE_BY_ONE(name) "As " name ", with the tensors given one by one."
#define FORWARD(name, overload, result)                                                            \
    KERNEL_FIELDS("aten::" name ".operands(" OPERANDS ") -> " result, 0, ONE_BY_ONE(name),         \
                  forward_operands),                                                               \
        .data = name "." overload
#define EINSUM(namespace)                                                                          \
    KERNEL_FIELDS(namespace "::einsum.operands(str equation, " OPERANDS ") -> Tensor", 0,          \
                  ONE_BY_ONE("einsum"), einsum)

const tffi_op_def variadic_ops[] = {
    {FORWARD("atleast_1d", "Sequence", "Tensor[]")},
    {FORWARD("atleast_2d", "Sequence", "Tensor[]")},
    {FORWARD("atleast_3d", "Sequence", "Tensor[]")},
    {FORWARD("block_diag", "default", "Tensor")},
    {FORWARD("broadcast_tensors", "default", "Tensor[]")},
    {FORWARD("cartesian_prod", "default", "Tensor")},
    {FORWARD("chain_matmul", "default", "Tensor")},
    {EINSUM("aten")},
    {KERNEL_FIELDS("aten::meshgrid.operands(" OPERANDS ", *, str indexing=\"ij\") -> Tensor[]", 0,
                   ONE_BY_ONE("meshgrid"), meshgrid)},

    {WRAP_FIELDS("torch::einsum(str equation, Tensor[] tensors, *, int[]? path=None) -> Tensor", 0,
                 "Sums products of elements, as an equation such as \"ij,jk->ik\" says.",
                 "einsum.default"),
     .roles = "path=index"},
    {EINSUM("torch")},
    {KERNEL_FIELDS("torch::einsum.lists("
                   "Tensor a, " LATER("Any") ") -> Tensor",
                   0,
                   "As einsum, with a list of numbers for letters after each tensor, and perhaps "
                   "one more for the result.",
                   einsum_by_lists)},
    {KERNEL_FIELDS("torch::meshgrid(Tensor[] tensors, *, str? indexing=None) -> Tensor[]", 0,
                   "Expands each vector over the grid of all. `indexing` is \"ij\" or \"xy\".",
                   meshgrid)},
    {KERNEL_FIELDS("torch::meshgrid.operands(" OPERANDS ", *, str? indexing=None) -> Tensor[]", 0,
                   ONE_BY_ONE("meshgrid"), meshgrid)},
    {KERNEL_FIELDS("torch::broadcast_shapes(int[]? a=None, " LATER("int[]?") ") -> int[]", 0,
                   "The shape to which these broadcast.", broadcast_shapes)},
    {0},
};
