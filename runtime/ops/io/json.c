/* Parses JSON within limits. Jansson has none, and takes 230 bytes for the 2 of an empty object. */
#include "json.h"

/* Each value follows a comma or an opening bracket. Jansson finds what is malformed. */
void io_check_json_limits(tffi_job *job, const char *text, int64_t size) {
    int64_t values = 0, depth = 0;
    bool quoted = false;
    for (int64_t i = 0; i < size && values <= IO_MAX_VALUES && depth <= TFFI_MAX_NESTING; i++) {
        quoted ^= text[i] == '"';
        if (quoted) {
            i += text[i] == '\\';
        } else {
            bool opens = text[i] == '{' || text[i] == '[';
            values += opens || text[i] == ',';
            depth += opens - (text[i] == '}' || text[i] == ']');
        }
    }
    if (values > IO_MAX_VALUES)
        TFFI_FAIL(job, TFFI_ERROR_LIMIT, "its JSON is past the limit of %d values", IO_MAX_VALUES);
    else if (depth > TFFI_MAX_NESTING)
        io_fail_as_too_deep(job);
}

json_t *io_read_json(tffi_job *job, const io_source *source, int64_t offset, uint64_t size) {
    io_check_header_size(job, "JSON", size);
    const char *bytes = (const char *)io_source_view(job, source, offset, (int64_t)size);
    if (bytes)
        io_check_json_limits(job, bytes, (int64_t)size);
    if (!bytes || job->status)
        return NULL;
    const char *text = size >= 3 ? io_skip_byte_order_mark(bytes) : bytes;
    json_error_t error;
    json_t *json = json_loadb(text, size - (size_t)(text - bytes),
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    /* Jansson gives no message when most of its allocations fail. */
    if (!json && *error.text && json_error_code(&error) != json_error_out_of_memory)
        IO_CORRUPT(job, "its JSON is invalid at line %d, column %d: %s", error.line, error.column,
                   error.text);
    else if (json && !json_is_object(json))
        IO_CORRUPT(job, "its JSON is not an object");
    return io_own_json(job, json);
}
