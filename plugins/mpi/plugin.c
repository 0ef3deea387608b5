/* MPI's collectives on tensors. Tensors of any device travel through the CPU's memory. */
#include "world.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>

/* A fresh, contiguous CPU tensor that MPI can read and write. */
typedef struct buffer {
    tffi_value tensor;
    tffi_array array;
} buffer;

static tffi_value dense(tffi_job *job, tffi_value tensor) {
    return job->api->describe(job, tensor).layout ? TFFI_CALL(job, "to_dense", tensor) : tensor;
}

static buffer buffer_of(tffi_job *job, tffi_value source, int32_t dtype) {
    tffi_array array = job->api->describe(job, source);
    if (array.element_count > INT_MAX)
        TFFI_FAIL(job, TFFI_ERROR_LIMIT, "MPI sends at most %d elements of a tensor", INT_MAX);
    tffi_value tensor = TFFI_CALL(job, "empty", TFFI_CALL(job, "size", source),
                                  tffi_named("dtype", tffi_dtype(dtype)));
    TFFI_CALL(job, "copy_", tensor, dense(job, source));
    return (buffer){tensor, job->api->describe(job, tensor)};
}

static tffi_value back_to(tffi_job *job, tffi_value tensor, const tffi_array *original) {
    return TFFI_CALL(job, "to", tensor, tffi_tagged(TFFI_DEVICE, original->device),
                     tffi_dtype(original->dtype));
}

/* For moving elements without reading them. */
static MPI_Datatype type_of_size(int32_t size) {
    switch (size) {
    case 1:
        return MPI_UINT8_T;
    case 2:
        return MPI_UINT16_T;
    case 4:
        return MPI_UINT32_T;
    case 8:
        return MPI_UINT64_T;
    default:
        return MPI_C_DOUBLE_COMPLEX;
    }
}

/* How a dtype is reduced. What MPI lacks is widened, and rounded once at the end. */
typedef struct arithmetic {
    int32_t dtype, wire_dtype;
    MPI_Datatype type;
    bool divides, ordered;
} arithmetic;

static const arithmetic arithmetics[] = {
    {TFFI_FLOAT32, TFFI_FLOAT32, MPI_FLOAT, true, true},
    {TFFI_FLOAT64, TFFI_FLOAT64, MPI_DOUBLE, true, true},
    {TFFI_FLOAT16, TFFI_FLOAT32, MPI_FLOAT, true, true},
    {TFFI_BFLOAT16, TFFI_FLOAT32, MPI_FLOAT, true, true},
    {TFFI_COMPLEX64, TFFI_COMPLEX64, MPI_C_FLOAT_COMPLEX, true, false},
    {TFFI_COMPLEX128, TFFI_COMPLEX128, MPI_C_DOUBLE_COMPLEX, true, false},
    {TFFI_INT64, TFFI_INT64, MPI_INT64_T, false, true},
    {TFFI_INT32, TFFI_INT32, MPI_INT32_T, false, true},
    {TFFI_INT16, TFFI_INT32, MPI_INT32_T, false, true},
    {TFFI_INT8, TFFI_INT32, MPI_INT32_T, false, true},
    {TFFI_UINT8, TFFI_INT32, MPI_INT32_T, false, true},
    {TFFI_BOOLEAN, TFFI_INT32, MPI_INT32_T, false, true},
};

typedef struct reduction {
    const char *name;
    MPI_Op op;
    bool divides, orders;
} reduction;

static const reduction reductions[] = {
    {"mean", MPI_SUM, true, false},   {"sum", MPI_SUM, false, false},
    {"prod", MPI_PROD, false, false}, {"min", MPI_MIN, false, true},
    {"max", MPI_MAX, false, true},
};
static const reduction *const mean = reductions, *const sum = reductions + 1;

static tffi_value reduce(tffi_job *job, const world *world, tffi_value tensor,
                         const reduction *reduction) {
    tffi_array original = job->api->describe(job, tensor);
    const arithmetic *arithmetic = NULL;
    for (size_t i = 0; i < sizeof arithmetics / sizeof *arithmetics; i++)
        if (arithmetics[i].dtype == original.dtype)
            arithmetic = &arithmetics[i];
    if (!arithmetic || (reduction->divides && !arithmetic->divides) ||
        (reduction->orders && !arithmetic->ordered))
        return TFFI_FAIL(job, TFFI_ERROR_NOT_IMPLEMENTED,
                         "MPI can't take the %s of tensors of this dtype", reduction->name);
    buffer all = buffer_of(job, tensor, arithmetic->wire_dtype);
    if (job->status)
        return tffi_none();
    /* An MPI's min and max may drop a NaN, which PyTorch's keep. */
    bool may_drop_nan = reduction->orders && arithmetic->divides;
    tffi_value is_nan = may_drop_nan ? TFFI_CALL(job, "isnan", all.tensor) : tffi_none();
    if (may_drop_nan)
        is_nan = reduce(job, world, is_nan, sum);
    world_check(job, MPI_Allreduce(MPI_IN_PLACE, all.array.data, (int)all.array.element_count,
                                   arithmetic->type, reduction->op, world->communicator));
    if (may_drop_nan)
        TFFI_CALL(job, "masked_fill_", all.tensor, is_nan, tffi_float(NAN));
    if (reduction->divides)
        TFFI_CALL(job, "div_", all.tensor, tffi_int(world->size));
    return back_to(job, all.tensor, &original);
}

static tffi_value rank(tffi_job *job, const world *world, const tffi_value *args) {
    (void)job, (void)args;
    return tffi_int(world->rank);
}

static tffi_value size(tffi_job *job, const world *world, const tffi_value *args) {
    (void)job, (void)args;
    return tffi_int(world->size);
}

/* No rank can learn that all agree before all have arrived. */
static tffi_value barrier(tffi_job *job, const world *world, const tffi_value *args) {
    (void)world;
    world_agree(job, "mpi::barrier", args);
    return tffi_none();
}

static tffi_value broadcast(tffi_job *job, const world *world, const tffi_value *args) {
    world_agree(job, "mpi::broadcast_", args);
    int64_t root = args[1].integer, mark = job->api->mark(job);
    if (root < 0 || root >= world->size)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "mpi::broadcast_: root must be from 0 to %d",
                         world->size - 1);
    for (int64_t i = 0; i < args[0].count; i++)
        if (job->api->describe(job, args[0].items[i]).layout)
            return TFFI_FAIL(job, TFFI_ERROR_TYPE, "mpi::broadcast_ overwrites only dense tensors");
    for (int64_t i = 0; i < args[0].count; i++, job->api->rewind(job, mark)) {
        tffi_value tensor = args[0].items[i];
        buffer sent = buffer_of(job, tensor, job->api->describe(job, tensor).dtype);
        if (job->status)
            break;
        world_check(job, MPI_Bcast(sent.array.data, (int)sent.array.element_count,
                                   type_of_size(sent.array.element_size), (int)root,
                                   world->communicator));
        TFFI_CALL(job, "copy_", tffi_named(NULL, tensor), sent.tensor);
    }
    return tffi_none();
}

static tffi_value all_reduce(tffi_job *job, const world *world, const tffi_value *args) {
    world_agree(job, "mpi::all_reduce", args);
    for (size_t i = 0; i < sizeof reductions / sizeof *reductions; i++)
        if (strlen(reductions[i].name) == (size_t)args[1].count &&
            memcmp(reductions[i].name, args[1].text, (size_t)args[1].count) == 0)
            return reduce(job, world, args[0], &reductions[i]);
    return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                     "mpi::all_reduce: reduce must be sum, mean, prod, min or max, not '%.*s'",
                     (int)args[1].count, args[1].text);
}

static tffi_value all_gather(tffi_job *job, const world *world, const tffi_value *args) {
    world_agree(job, "mpi::all_gather", args);
    tffi_array original = job->api->describe(job, args[0]);
    /* Every row starts as a copy of this rank's tensor. MPI overwrites those of the other ranks. */
    tffi_value *shape = job->api->allocate(job, original.rank + 1, sizeof *shape);
    for (int32_t i = 0; shape && i <= original.rank; i++)
        shape[i] = tffi_int(i == 0 ? world->size : original.shape[i - 1]);
    tffi_value rows =
        TFFI_CALL(job, "expand", dense(job, args[0]), tffi_list(shape, original.rank + 1));
    buffer all = buffer_of(job, rows, original.dtype);
    if (job->status)
        return tffi_none();
    world_check(job, MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.array.data,
                                   (int)original.element_count, type_of_size(original.element_size),
                                   world->communicator));
    return back_to(job, all.tensor, &original);
}

/* A rank whose share never used a parameter counts as zeros. If no rank did, it stays None. */
static tffi_value average_gradients(tffi_job *job, const world *world, const tffi_value *args) {
    world_agree(job, "mpi::average_gradients", args);
    int64_t count = args[0].count;
    tffi_value *gradients = job->api->allocate(job, count, sizeof *gradients);
    int *used = job->api->allocate(job, count, sizeof *used);
    for (int64_t i = 0; i < count && !job->status; i++) {
        gradients[i] = TFFI_CALL(job, "autograd::get_grad", tffi_named(NULL, args[0].items[i]));
        used[i] = gradients[i].kind == TFFI_TENSOR;
    }
    if (job->status)
        return tffi_none();
    world_check(
        job, MPI_Allreduce(MPI_IN_PLACE, used, (int)count, MPI_INT, MPI_LOR, world->communicator));
    int64_t mark = job->api->mark(job);
    for (int64_t i = 0; i < count && !job->status; i++, job->api->rewind(job, mark)) {
        if (!used[i])
            continue;
        tffi_value parameter = tffi_named(NULL, args[0].items[i]), own = gradients[i];
        bool is_dense = own.kind == TFFI_TENSOR && job->api->describe(job, own).layout == 0;
        tffi_value target = is_dense ? own : TFFI_CALL(job, "zeros_like", parameter);
        tffi_value average = reduce(job, world, own.kind == TFFI_TENSOR ? own : target, mean);
        TFFI_CALL(job, "autograd::set_grad", parameter, TFFI_CALL(job, "copy_", target, average));
    }
    return tffi_none();
}

static tffi_value run(tffi_job *job, const tffi_value *args) {
    return world_run(job, *(world_body *)job->data, args);
}

#define OP(signature, body, help)                                                                  \
    {                                                                                              \
        .schema = "mpi::" signature, .kernel = run, .doc = (help), .roles = "",                    \
        .data = &(world_body) {                                                                    \
            body                                                                                   \
        }                                                                                          \
    }

static const tffi_op_def ops[] = {
    OP("rank() -> int", rank, "This process's rank. Ranks count from 0 under either index base."),
    OP("size() -> int", size, "The number of ranks: 1 without mpiexec."),
    OP("barrier() -> ()", barrier, "Waits until every rank has called it."),
    OP("broadcast_(Tensor(a!)[] tensors, int root=0) -> ()", broadcast,
       "Overwrites each tensor with the root rank's. Autograd doesn't record it."),
    OP("all_reduce(Tensor self, str reduce=\"sum\") -> Tensor", all_reduce,
       "Combines the ranks' tensors element by element: sum, mean, prod, min or max."),
    OP("all_gather(Tensor self) -> Tensor", all_gather,
       "Stacks the ranks' tensors, in order of rank, along a new first dimension."),
    OP("average_gradients(Tensor[] parameters) -> ()", average_gradients,
       "Replaces each parameter's gradient with its mean over the ranks."),
    {0},
};

static void start(tffi_job *job) { job->api->define(job, ops); }

TFFI_PLUGIN(start);
