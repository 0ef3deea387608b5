/* What the readers and writers of weight files share: limits, containers and dtype names. */
#ifndef IO_SUPPORT_H
#define IO_SUPPORT_H

#include "ops/inspect.h"
#include "ops/lookup.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements go to and from files as is");

/* docs/weights.md states these. */
enum {
    IO_MAX_HEADER = 100000000, /* bytes of JSON, of a pickle or of a zip's directory */
    IO_MAX_VALUES = 10000000,  /* values written in JSON or in a pickle */
    IO_MAX_EXPANSION =
        20000000,           /* a pickle's values with repeats expanded; 32 bytes of text are one */
    IO_MAX_INFLATION = 100, /* what a file may yield, as a multiple of its size... */
    IO_FREE_INFLATION = 64 << 20 /* ...beyond this many bytes */
};

/* Fails the job if `size` is past IO_MAX_HEADER. `part` names what has that size. */
void io_check_header_size(tffi_job *job, const char *part, uint64_t size);

void io_fail_as_too_deep(tffi_job *job);

static inline int64_t io_allowance(int64_t file_size) {
    return IO_MAX_INFLATION * file_size + IO_FREE_INFLATION;
}

/* Takes an amount from an allowance. If it has too little, the job fails as "`excess` past...". */
void io_spend(tffi_job *job, int64_t *allowance, const char *excess, int64_t amount);

/* Fails the job for a fault in a file's content. */
#define IO_CORRUPT(job, ...) TFFI_FAIL(job, TFFI_ERROR_FORMAT, __VA_ARGS__)

/* The two arguments that print a string value with "%.*s", cut to suit a message. */
#define IO_TEXT(value) (int)((value).count < 200 ? (value).count : 200), (value).text

/* If the job has failed, puts `subject` before its message. */
void io_prefix_error(tffi_job *job, const char *subject);

/* A string value as a NUL-terminated path, or null on failure. */
const char *io_path(tffi_job *job, tffi_value path);

/* The path of a name in the folder that holds `path`. */
tffi_value io_sibling_path(tffi_job *job, const char *path, const char *name);

bool io_is_utf8(tffi_value string);

/* A list whose items all have names, as a dict. Any other value comes back as it is. */
tffi_value io_names_to_dict(tffi_job *job, tffi_value value);

/* A growing array in the job's memory. All zero is empty. */
typedef struct io_vector {
    void *items;
    int64_t count, capacity;
} io_vector;

/* Appends a copy of an item. False if the job has failed. */
bool io_append(tffi_job *job, io_vector *vector, const void *item, int64_t item_size);
#define IO_APPEND(job, vector, item) io_append(job, vector, &(item), sizeof(item))

/* Gives a JSON value to the job. Null, which fails the job, stands for a failed allocation. */
json_t *io_own_json(tffi_job *job, json_t *json);

/* An empty table that the job owns. */
lookup *io_lookup_new(tffi_job *job);

static inline bool io_is_quantized(int64_t code) {
    return ops_api->dtype_info(code)->family == TFFI_FAMILY_QUANTIZED;
}

/* The formats' own names for dtypes. */
typedef enum io_naming { IO_SAFETENSORS_NAME, IO_STORAGE_CLASS, IO_NUMPY_CODE } io_naming;

/* Null if the format has no name for the dtype, and -1 if it has no such name. */
const char *io_dtype_name(io_naming naming, int32_t dtype);
int32_t io_find_dtype(io_naming naming, const char *name);

#endif
