/* Reads files and bytes, and makes tensors of their elements.
 *
 * Files are read with pread unless the caller asks for a mapping: a file that another process
 * shortens then gives an error, where a mapping would give the host a SIGBUS. */
#include "source.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

/* A checksum is taken a piece at a time, while the piece is still in the processor's cache. */
enum { PIECE_SIZE = 256 << 10 };

static void open_file(tffi_job *job, io_source *source) {
    struct stat status;
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    source->descriptor = open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source->descriptor < 0 || fstat(source->descriptor, &status) != 0)
        TFFI_FAIL(job, TFFI_ERROR_FILE, "can't open the file: %s", strerror(errno));
    else if (!S_ISREG(status.st_mode))
        TFFI_FAIL(job, TFFI_ERROR_FILE, "this is not a regular file");
    else if ((source->size = status.st_size) > 0 && source->loading.map)
        source->mapping = io_mapping_open(job, source->path, source->descriptor, source->size);
}

io_source io_memory_source(const void *bytes, int64_t size) {
    return (io_source){.bytes = size ? bytes : "", .size = size, .descriptor = -1};
}

/* If an op refused a value that came from the file, reports the file as corrupt. */
static void treat_as_corrupt(tffi_job *job) {
    int32_t status = job->status;
    if (status == TFFI_ERROR_RUNTIME || status == TFFI_ERROR_TYPE || status == TFFI_ERROR_VALUE ||
        status == TFFI_ERROR_INDEX) {
        tffi_value cause = job->api->recover(job);
        IO_CORRUPT(job, "%.*s", (int)cause.count, cause.text);
    }
}

tffi_value io_read_source(tffi_job *job, tffi_value origin, io_loading loading, io_reader read,
                          const void *data) {
    io_source source = {.descriptor = -1};
    if (origin.kind == TFFI_STRING)
        source.path = io_path(job, origin);
    else if (origin.kind != TFFI_BYTES)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "the source must be a path or bytes");
    else if (loading.map)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "mmap needs a path, not bytes");
    else
        source = io_memory_source(origin.data, origin.count);
    if (job->status)
        return tffi_none();

    source.loading = loading;
    if (source.path)
        open_file(job, &source);
    tffi_value result = job->status ? tffi_none() : read(job, &source, data);
    io_mapping_release(source.mapping);
    if (source.descriptor >= 0)
        close(source.descriptor);
    treat_as_corrupt(job);
    io_prefix_error(job, source.path ? source.path : "the bytes given");
    return result;
}

/* ---- Bytes --------------------------------------------------------------------------------- */

bool io_source_holds(tffi_job *job, const io_source *source, int64_t offset, int64_t size) {
    if (offset < 0 || size < 0 || offset > source->size || size > source->size - offset)
        IO_CORRUPT(job,
                   "cut short or corrupt: it declares %ld bytes at offset %ld, but ends at %ld",
                   size, offset, source->size);
    return !job->status;
}

bool io_source_read(tffi_job *job, const io_source *source, int64_t offset, int64_t size,
                    void *into) {
    if (!io_source_holds(job, source, offset, size))
        return false;
    if (source->bytes && size)
        memcpy(into, source->bytes + offset, (size_t)size);
    for (int64_t done = 0; !source->bytes && done < size && !job->status;) {
        ssize_t count =
            pread(source->descriptor, (char *)into + done, (size_t)(size - done), offset + done);
        if (count > 0)
            done += count;
        else if (count == 0)
            TFFI_FAIL(job, TFFI_ERROR_FILE, "the file shrank while it was being read");
        else if (errno != EINTR)
            TFFI_FAIL(job, TFFI_ERROR_FILE, "can't read the file: %s", strerror(errno));
    }
    return !job->status;
}

const uint8_t *io_source_view(tffi_job *job, const io_source *source, int64_t offset,
                              int64_t size) {
    if (!io_source_holds(job, source, offset, size))
        return NULL;
    if (source->bytes)
        return source->bytes + offset;
    uint8_t *bytes = job->api->allocate(job, size + 1, 1);
    return io_source_read(job, source, offset, size, bytes) ? bytes : NULL;
}

static tffi_value read_for_bridge(tffi_job *job, const tffi_value *args) {
    const uint8_t *bytes = io_source_view(job, job->data, args[0].integer, args[1].integer);
    return tffi_span(TFFI_BYTES, bytes, args[1].integer);
}

tffi_value io_source_function(tffi_job *job, const io_source *source) {
    return job->api->function_new(job, read_for_bridge, NULL, (void *)source);
}

static void check_crc(tffi_job *job, uint32_t recorded, uint32_t computed) {
    if (recorded != computed)
        IO_CORRUPT(job, "corrupt: the data doesn't match its checksum (verify=False ignores this)");
}

void io_source_verify(tffi_job *job, const io_source *source, const void *bytes, int64_t size,
                      uint32_t crc) {
    if (crc && source->loading.verify && !job->status)
        check_crc(job, crc, libdeflate_crc32(0, bytes, (size_t)size));
}

/* ---- Tensors ------------------------------------------------------------------------------- */

int64_t io_byte_count(int32_t dtype, tffi_value shape) {
    int64_t size = ops_api->dtype_info(dtype)->size;
    for (int64_t i = 0; i < shape.count; i++)
        if (shape.items[i].kind != TFFI_INT || shape.items[i].integer < 0 ||
            __builtin_mul_overflow(size, shape.items[i].integer, &size))
            return -1;
    return size;
}

static void read_verified(tffi_job *job, const io_source *source, int64_t offset, int64_t size,
                          uint8_t *into, uint32_t recorded) {
    uint32_t crc = 0;
    for (int64_t done = 0; done < size; done += PIECE_SIZE) {
        int64_t piece = size - done < PIECE_SIZE ? size - done : PIECE_SIZE;
        if (!io_source_read(job, source, offset + done, piece, into + done))
            return;
        crc = libdeflate_crc32(crc, into + done, (size_t)piece);
    }
    check_crc(job, recorded, crc);
}

tffi_value io_source_place(tffi_job *job, const io_source *source, tffi_value tensor) {
    tffi_value device = source->loading.device;
    return device.integer ? TFFI_CALL(job, "to", tensor, tffi_named("device", device)) : tensor;
}

tffi_value io_source_relocate(tffi_job *job, const io_source *source, tffi_value storage,
                              tffi_value device) {
    if (source->loading.map_location.kind == TFFI_NONE)
        return storage;
    tffi_value moved =
        job->api->invoke(job, source->loading.map_location, TFFI_ITEMS(storage, device));
    if (moved.kind == TFFI_NONE)
        return storage;
    tffi_array before = job->api->describe(job, storage);
    tffi_array after = moved.kind == TFFI_TENSOR ? job->api->describe(job, moved) : (tffi_array){0};
    if (!after.contiguous || after.dtype != before.dtype || !inspect_same_shape(&before, &after))
        TFFI_FAIL(job, TFFI_ERROR_CALLBACK,
                  "map_location must return None, or its tensor on some device");
    return moved;
}

tffi_value io_source_tensor(tffi_job *job, const io_source *source, int64_t offset, int32_t dtype,
                            tffi_value shape, uint32_t crc) {
    int64_t size = io_byte_count(dtype, shape);
    if (!io_source_holds(job, source, offset, size))
        return tffi_none();
    /* Kernels need aligned elements, and libtorch can't wrap quantized ones. */
    if (source->mapping && size && offset % ops_api->dtype_info(dtype)->size == 0 &&
        !io_is_quantized(dtype))
        return io_source_place(job, source,
                               io_mapping_tensor(job, source->mapping, offset, dtype, shape));

    tffi_value tensor = TFFI_CALL(job, "empty", shape, tffi_named("dtype", tffi_dtype(dtype)));
    uint8_t *elements = job->api->describe(job, tensor).data;
    if (crc && source->loading.verify)
        read_verified(job, source, offset, size, elements, crc);
    else
        io_source_read(job, source, offset, size, elements);
    return io_source_place(job, source, tensor);
}
