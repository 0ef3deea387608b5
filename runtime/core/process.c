/* Ops on the state of the process and the context: notices, threads, streams and random
 * generators. */
#include <math.h>

#include "core/job.h"
#include "core/memory.h"
#include "core/notices.h"
#include "core/tensors.h"

enum { MAX_THREADS = 4096 };

static tffi_value take_warnings(tffi_job *job, const tffi_value *args) {
    (void)args;
    tffi_value *waiting = &job_frame(job)->caller->root->warnings, taken = *waiting;
    *waiting = tffi_none();
    return taken.kind == TFFI_LIST ? job_keep(job, taken) : tffi_list(NULL, 0);
}

static tffi_value drain(tffi_job *job, const tffi_value *args) {
    (void)job, (void)args;
    notices_drain();
    return tffi_none();
}

static tffi_value collected(tffi_job *job, const tffi_value *args) {
    (void)job, (void)args;
    return tffi_bool(memory_collected());
}

static tffi_value live_handles(tffi_job *job, const tffi_value *args) {
    (void)job, (void)args;
    return tffi_int(handles_count_live());
}

static tffi_value live_bytes(tffi_job *job, const tffi_value *args) {
    (void)job, (void)args;
    return tffi_int(memory_live_bytes());
}

/* A handle counts the storage that its tensor had when it was made. This gives one that counts the
 * tensor's own share of its present storage, since thousands may lie in one mapped file. */
static tffi_value count_share(tffi_job *job, const tffi_value *args) {
    const tffi_array array = tensors_describe(job, args[0]);
    const slot *pinned = job->status ? NULL : job_pin(job, &args[0], TFFI_TENSOR);
    if (!pinned)
        return tffi_none();
    bridge_storage storage = bridge.tensor_storage(pinned->pointer, NULL);
    if (array.element_count < storage.bytes / array.element_size)
        storage.bytes = array.element_count * array.element_size;
    bridge.tensor_retain(pinned->pointer);
    return job_keep(job, job_own_storage(job, pinned->pointer, storage));
}

static tffi_value set_num_threads(tffi_job *job, const tffi_value *args) {
    if (args[0].integer < 1 || args[0].integer > MAX_THREADS)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "set_num_threads: the count must be 1 to %d",
                         MAX_THREADS);
    thread_set_count((int32_t)args[0].integer);
    return job->api->call(job, "torchffi::get_num_threads", NULL, 0); /* applies it here and now */
}

static tffi_value set_stream(tffi_job *job, const tffi_value *args) {
    frame *frame = job_frame(job);
    if (frame->caller == &frame->thread->null_context)
        return TFFI_FAIL(job, TFFI_ERROR_USAGE,
                         "cuda::set_stream needs a context to keep the stream in");
    tffi_value code =
        args[0].kind == TFFI_NONE ? tffi_int(0) : TFFI_CALL(job, "cuda::_stream_code", args[0]);
    if (!job->status)
        frame->caller->settings.modes.cuda_stream = (int32_t)code.integer;
    return tffi_none();
}

/* A seed is 64 bits, written with or without a sign. No `int` parameter takes both. */
static tffi_value seed_of(tffi_job *job, tffi_value seed) {
    if (seed.kind == TFFI_FLOAT && job_settings(job)->whole_floats && seed.real >= -0x1p63 &&
        seed.real < 0x1p64 && seed.real == trunc(seed.real))
        return tffi_int(seed.real < 0 ? (int64_t)seed.real : (int64_t)(uint64_t)seed.real);
    if (seed.kind == TFFI_INT || seed.kind == TFFI_UINT)
        return tffi_int(seed.integer);
    if (seed.kind != TFFI_NONE)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "a seed must be an int from -2^63 to 2^64 - 1");
    return tffi_none();
}

static tffi_value manual_seed(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "torchffi::_manual_seed", seed_of(job, args[0]));
}

static tffi_value new_generator(tffi_job *job, const tffi_value *args) {
    tffi_value shared = TFFI_CALL(job, "torchffi::default_generator", args[1]);
    tffi_value generator = TFFI_CALL(job, "torchffi::_generator_clone", shared);
    TFFI_CALL(job, "torchffi::_generator_seed", generator, seed_of(job, args[0]));
    return generator;
}

static tffi_value or_default(tffi_job *job, tffi_value generator) {
    return generator.kind == TFFI_NONE ? job->api->call(job, "torchffi::default_generator", NULL, 0)
                                       : generator;
}

static tffi_value seed_generator(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "torchffi::_generator_seed", args[1], seed_of(job, args[0]));
}

static tffi_value get_rng_state(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "torchffi::_generator_get_state", or_default(job, args[0]));
}

static tffi_value set_rng_state(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "torchffi::_generator_set_state", or_default(job, args[1]), args[0]);
}

const tffi_op_def process_ops[] = {
    {"torchffi::warnings() -> str[]", take_warnings,
     "Takes the warnings that wait on the context. It keeps the first 100.",
     .flags = TFFI_OP_QUICK},
    {"torchffi::drain() -> ()", drain,
     "Runs the queued deleters on this thread: see TFFI_QUEUE_DELETERS.", .flags = TFFI_OP_QUICK},
    {"torchffi::collected() -> bool", collected,
     "Tells the runtime that the host has collected garbage. True means that little was freed, so "
     "a full collection is worth trying.",
     .flags = TFFI_OP_QUICK},
    {"torchffi::live_handles() -> int", live_handles,
     "How many handles exist in the process. It walks the table, so it is for tests."},
    {"torchffi::live_bytes() -> int", live_bytes,
     "About how many bytes tensors hold on all devices, with those that graphs have saved.",
     .flags = TFFI_OP_QUICK},
    {"torchffi::_count_share(Tensor(a) self) -> Tensor(a)", count_share, .flags = TFFI_OP_QUICK},
    {"torchffi::set_num_threads(int count) -> ()", set_num_threads,
     "Sets how many threads an op may use, for every thread that calls ops."},
    {"cuda::set_stream(Stream? stream) -> ()", set_stream,
     "Queues this context's later calls on a stream, and makes its device the current one. None "
     "goes back to the thread's own stream."},
    {"torchffi::manual_seed(Scalar seed) -> ()", manual_seed,
     "Seeds the default generator of every device. A seed is an int from -2^63 to 2^64 - 1."},
    {"torchffi::generator(Scalar? seed=None, Device device=\"cpu\") -> Generator", new_generator,
     "A new random generator. With no seed, it takes one from the system."},
    {"torchffi::manual_seed.generator(Scalar seed, Generator generator) -> ()", seed_generator,
     "Seeds one generator."},
    {"torchffi::get_rng_state(Generator? generator=None) -> Tensor", get_rng_state,
     "The state of a generator, or of the CPU's default one."},
    {"torchffi::set_rng_state(Tensor state, Generator? generator=None) -> ()", set_rng_state,
     "Restores a state from get_rng_state."},
    {NULL},
};
