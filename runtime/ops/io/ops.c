/* The ops for weight files and exported models. Those that need only libtorch are the bridge's. */
#include "ops/ops.h"
#include "formats.h"

/* ---- Weights ------------------------------------------------------------------------------- */

static tffi_value read_weights_or_shards(tffi_job *job, const io_source *source, const void *data) {
    return io_recognise(job, source) == IO_SHARD_INDEX ? shards_read(job, source)
                                                       : io_read_weights(job, source, data);
}

static tffi_value load(tffi_job *job, const tffi_value *args) {
    io_loading loading = {args[1], args[4], .map = args[2].integer, .verify = args[3].integer};
    /* A device that isn't here is the caller's mistake, not a fault in the file. */
    TFFI_CALL(job, "empty", tffi_list(TFFI_ITEMS(tffi_int(0))), tffi_named("device", args[1]));
    return io_read_source(job, shards_find_in_folder(job, args[0]), loading, read_weights_or_shards,
                          NULL);
}

static tffi_value read_metadata(tffi_job *job, const io_source *source, const void *unused) {
    (void)unused;
    if (io_recognise(job, source) != IO_SAFETENSORS)
        return IO_CORRUPT(job, "only safetensors files have metadata");
    return safetensors_read_metadata(job, source);
}

static tffi_value metadata(tffi_job *job, const tffi_value *args) {
    return io_read_source(job, args[0], (io_loading){0}, read_metadata, NULL);
}

/* Null on failure. */
static io_writer choose_writer(tffi_job *job, tffi_value value, tffi_value format,
                               tffi_value metadata) {
    io_mappings_check(job, value);
    if (job->status)
        return NULL;
    if (inspect_is_text(format, "safetensors"))
        return safetensors_write;
    if (!inspect_is_text(format, "pt"))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "the format must be safetensors or pt, not %.*s",
                  IO_TEXT(format));
    else if (metadata.kind != TFFI_NONE)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "only safetensors has metadata: put it in the value");
    return job->status ? NULL : archive_write;
}

static tffi_value format_by_extension(tffi_value path) {
    static const char extension[] = ".safetensors";
    int64_t length = sizeof extension - 1;
    bool matches =
        path.count >= length && memcmp(path.text + path.count - length, extension, length) == 0;
    return tffi_string(matches ? "safetensors" : "pt");
}

static tffi_value save(tffi_job *job, const tffi_value *args) {
    tffi_value format = args[2].kind == TFFI_NONE ? format_by_extension(args[1]) : args[2];
    io_writer write = choose_writer(job, args[0], format, args[3]);
    if (write)
        io_write_file(job, args[1], write, &(io_saving){args[0], args[3]});
    return tffi_none();
}

static tffi_value save_bytes(tffi_job *job, const tffi_value *args) {
    io_writer write = choose_writer(job, args[0], args[1], args[2]);
    return write ? io_write_bytes(job, write, &(io_saving){args[0], args[2]}) : tffi_none();
}

static tffi_value leave_file(tffi_job *job, const tffi_value *args) {
    io_mappings_detach(job, (int)args[0].integer);
    return tffi_none();
}

/* ---- TorchScript --------------------------------------------------------------------------- */

static tffi_value read_module(tffi_job *job, const io_source *source, const void *device) {
    archive_check_opening(job, source,
                          job->api->call(job, "jit::_newest_version", NULL, 0).integer);
    return TFFI_CALL(job, "jit::_read", io_source_function(job, source), tffi_int(source->size),
                     *(const tffi_value *)device);
}

static tffi_value load_module(tffi_job *job, const tffi_value *args) {
    return io_read_source(job, args[0], (io_loading){0}, read_module, &args[1]);
}

static void write_module(tffi_job *job, FILE *stream, const void *module) {
    TFFI_CALL(job, "jit::_write", *(const tffi_value *)module, io_stream_function(job, stream));
}

static tffi_value save_module(tffi_job *job, const tffi_value *args) {
    io_write_file(job, args[1], write_module, &args[0]);
    return tffi_none();
}

static tffi_value save_module_bytes(tffi_job *job, const tffi_value *args) {
    return io_write_bytes(job, write_module, &args[0]);
}

/* The method's arguments are matched in the bridge, which can't see the caller's settings. */
static tffi_value call_module(tffi_job *job, const tffi_value *args) {
    return TFFI_CALL(job, "jit::_call", args[0], args[1], args[2], args[3],
                     tffi_bool(job->api->get_callers(job, TFFI_WHOLE_FLOATS) == 1));
}

/* ---- AOTInductor --------------------------------------------------------------------------- */

/* libtorch opens a package by its path. Opening it here first gives the usual errors. */
static tffi_value read_package(tffi_job *job, const io_source *source, const void *model) {
    archive_check_package(job, source, *(const tffi_value *)model);
    return TFFI_CALL(job, "aoti::_load", tffi_string(source->path), *(const tffi_value *)model);
}

static tffi_value load_package(tffi_job *job, const tffi_value *args) {
    return io_read_source(job, args[0], (io_loading){0}, read_package, &args[1]);
}

const tffi_op_def io_ops[] = {
    {"io::load(Any source, *, Device device=\"cpu\", bool mmap=False, bool verify=True, "
     "Function? map_location=None) -> Any",
     load,
     .doc = "Loads safetensors, an index of shards, a model's folder, or a file from torch.save or "
            "libtorch, by path or from bytes. No code from the file is run: an object becomes a "
            "dict of its `__class__` and state. map_location(storage, saved_device) may give each "
            "storage, a tensor, on another device."},
    {"io::metadata(Any source) -> Dict(str, str)", metadata,
     .doc = "The metadata of a safetensors file, by path or from bytes."},
    {"io::save(Any value, str path, *, str? format=None, Dict(str, str)? metadata=None) -> ()",
     save,
     .doc = "Saves as \"safetensors\" or \"pt\", by default as the path's extension says. A failed "
            "save leaves the old file whole."},
    {"io::save_bytes(Any value, *, str format=\"pt\", Dict(str, str)? metadata=None) -> bytes",
     save_bytes, .doc = "The bytes that io::save would write."},
    {"io::_leave_file(int descriptor) -> ()", leave_file,
     .doc = "Moves the tensors that map an open file into memory, before it is written in place."},
    {"jit::load(Any source, *, Device? device=None) -> ScriptModule", load_module,
     .doc = "Loads a TorchScript module, by path or from bytes. It is a program: load it only if "
            "you trust it."},
    {"jit::save(ScriptModule module, str path) -> ()", save_module,
     .doc = "Saves a TorchScript module. A failed save leaves the old file whole."},
    {"jit::save_bytes(ScriptModule module) -> bytes", save_module_bytes,
     .doc = "The bytes that jit::save would write."},
    {"jit::call(ScriptModule module, Any[] args, Dict(str, Any)? kwargs=None, *, "
     "str method=\"forward\") -> Any",
     call_module, .doc = "Calls a module's method. Indices go in and come out 0-based."},
    {"aoti::load(str path, *, str model=\"model\") -> CompiledModel", load_package,
     .doc = "Loads a model from an AOTInductor .pt2 package. It is native code: load it only if "
            "you trust it."},
    {0},
};
