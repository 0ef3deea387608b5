/* The JSON of safetensors headers and of indexes of shards, on Jansson. */
#ifndef IO_JSON_H
#define IO_JSON_H

#include "source.h"

/* Parses a JSON object of `size` bytes, which the job then owns. Null on failure. */
json_t *io_read_json(tffi_job *job, const io_source *source, int64_t offset, uint64_t size);

/* Fails the job if JSON text is past the limits on values or nesting. */
void io_check_json_limits(tffi_job *job, const char *text, int64_t size);

/* The text after its UTF-8 byte order mark, if it has one. It must have 3 bytes, or a NUL. */
static inline const char *io_skip_byte_order_mark(const char *text) {
    return inspect_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
}

/* A JSON string, as a string value on the JSON's own memory. */
#define IO_JSON_TEXT(string)                                                                       \
    tffi_span(TFFI_STRING, json_string_value(string), (int64_t)json_string_length(string))

#endif
