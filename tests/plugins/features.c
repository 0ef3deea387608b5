/* A plugin that uses what softplus.c doesn't: roles, lists, saved results and ops with no formula.
 */
#include <torchffi_plugin.h>

static tffi_value largest(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "max", args[0], args[1]);
}

/* (exp(sum of the terms), the sum itself), times a scale. */
static tffi_value exp_sum(tffi_job *job, const tffi_value *args) {
    tffi_value sum = TFFI_CALL(job, "sum", TFFI_CALL(job, "stack", args[1]), tffi_int(0));
    return TFFI_RESULTS(job, TFFI_CALL(job, "mul", TFFI_CALL(job, "exp", sum), args[0]),
                        TFFI_CALL(job, "mul", sum, args[0]));
}

static tffi_value exp_sum_save(tffi_job *job, const tffi_value *args) {
    return TFFI_RESULTS(job, args[2], args[0], tffi_int(args[1].count));
}

static tffi_value exp_sum_backward(tffi_job *job, const tffi_value *args) {
    tffi_value each = TFFI_CALL(job, "add", TFFI_CALL(job, "mul", args[0], args[2]),
                                TFFI_CALL(job, "mul", args[1], args[3]));
    tffi_value *terms = job->api->allocate(job, args[4].integer, sizeof *terms);
    for (int64_t i = 0; terms && i < args[4].integer; i++)
        terms[i] = each;
    return TFFI_RESULTS(job, tffi_none(), tffi_list(terms, args[4].integer));
}

/* A copy that autograd can't see, as a kernel on raw memory makes. */
static tffi_value opaque(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "clone", TFFI_CALL(job, "detach", args[0]));
}

/* Squares the elements of a contiguous float32 tensor, unseen by autograd. */
static tffi_value square_memory(tffi_job *job, tffi_value tensor) {
    tffi_array array = job->api->describe(job, tensor);
    for (int64_t i = 0; i < array.element_count; i++)
        ((float *)array.data)[i] *= ((float *)array.data)[i];
    return tensor;
}

static tffi_value square_in_place(tffi_job *job, const tffi_value *args) {
    return square_memory(job, args[0]);
}

static tffi_value square_a_clone(tffi_job *job, const tffi_value *args) {
    return square_memory(job, TFFI_CALL(job, "clone", args[0]));
}

static tffi_value add_own_square(tffi_job *job, const tffi_value *args) {
    tffi_array self = job->api->describe(job, args[0]);
    return TFFI_CALL(job, "add", args[0], square_memory(job, job->api->copy_in(job, &self, -1)));
}

/* All its work is by ops, but it describes its tensors. */
static tffi_value exp_over_count(tffi_job *job, const tffi_value *args) {
    int64_t count = job->api->describe(job, args[0]).element_count;
    tffi_value share = TFFI_CALL(job, "div", args[0], tffi_int(count));
    job->api->describe(job, share);
    return TFFI_CALL(job, "exp_", share);
}

static tffi_value exp_in_place(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "exp_", args[0]);
}

static tffi_value echo(tffi_job *job, const tffi_value *args) {
    (void)job;
    return args[0];
}

static tffi_value largest_values(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "amax", args[0], args[1]);
}

static tffi_value byte_count(tffi_job *job, const tffi_value *args) {
    (void)job;
    return tffi_int(args[0].count);
}

static tffi_value define_late(tffi_job *job, const tffi_value *args) {
    (void)args;
    static const tffi_op_def nothing[] = {{0}};
    job->api->define(job, nothing);
    return tffi_none();
}

static tffi_value refuse_thirteen(tffi_job *job, const tffi_value *args) {
    if (args[1].kind == TFFI_INT && args[1].integer == 13)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "an unlucky number");
    return tffi_none();
}

static const tffi_op_def features[] = {
    {.schema = "features::largest(Tensor self, *, int dim) -> (Tensor value, Tensor index)",
     .kernel = largest,
     .roles = "dim=dim -> plain index"},
    {.schema = "features::exp_sum(float scale, Tensor[] terms) -> (Tensor, Tensor)",
     .kernel = exp_sum},
    {.schema = "features::opaque(Tensor self) -> Tensor", .kernel = opaque},
    {.schema = "features::misshapen(Tensor self) -> Tensor", .kernel = opaque},
    {.schema = "features::square_(Tensor(a!) self) -> Tensor(a!)", .kernel = square_in_place},
    {.schema = "features::square(Tensor self) -> Tensor", .kernel = square_a_clone},
    {.schema = "features::add_own_square(Tensor self) -> Tensor", .kernel = add_own_square},
    {.schema = "features::exp_over_count(Tensor self) -> Tensor", .kernel = exp_over_count},
    {.schema = "features::exp_(Tensor(a!) self) -> Tensor(a!)", .kernel = exp_in_place},
    {.schema = "features::as_tensor(Any value) -> Tensor", .kernel = echo},
    {.schema = "features::as_pair(Any value) -> (float, int[])", .kernel = echo},
    {.schema = "features::amax(Tensor self, int dim) -> Tensor", .kernel = largest_values},
    {.schema = "features::byte_count(bytes data) -> int", .kernel = byte_count},
    {.schema = "aten::tile.features(Tensor self, int dim) -> Tensor", .kernel = largest_values},
    {.schema = "features::define_late() -> ()", .kernel = define_late},
    {0},
};

static const tffi_op_extras extras[] = {
    {.name = "features::exp_sum", .save = exp_sum_save, .backward = exp_sum_backward},
    {.name = "features::misshapen", .backward = byte_count},
    {.name = "aten::mul.Scalar", .check = refuse_thirteen},
    {.name = "aten::fmod.Scalar", .check = refuse_thirteen},
    {.name = "features::absent", .flags = TFFI_EXTRAS_OPTIONAL},
    {0},
};

static void start(tffi_job *job) {
    job->api->define(job, features);
    job->api->extend(job, extras);
}

TFFI_PLUGIN(start);
