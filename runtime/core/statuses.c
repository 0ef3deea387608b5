/* The names of the statuses. */
#include "core/runtime.h"

EXPORT const char *tffi_status_name(int32_t status) {
    static const char *const names[] = {
        [TFFI_OK] = "ok",
        [TFFI_ERROR_RUNTIME] = "runtime",
        [TFFI_ERROR_UNKNOWN_OP] = "unknown_op",
        [TFFI_ERROR_TYPE] = "type",
        [TFFI_ERROR_VALUE] = "value",
        [TFFI_ERROR_INDEX] = "index",
        [TFFI_ERROR_NOT_IMPLEMENTED] = "not_implemented",
        [TFFI_ERROR_LINALG] = "linalg",
        [TFFI_ERROR_MEMORY] = "memory",
        [TFFI_ERROR_STALE_HANDLE] = "stale_handle",
        [TFFI_ERROR_USAGE] = "usage",
        [TFFI_ERROR_STARTUP] = "startup",
        [TFFI_ERROR_PLUGIN] = "plugin",
        [TFFI_ERROR_FILE] = "file",
        [TFFI_ERROR_FORMAT] = "format",
        [TFFI_ERROR_CALLBACK] = "callback",
        [TFFI_ERROR_LIMIT] = "limit",
    };
    return status >= 0 && (size_t)status < sizeof names / sizeof *names ? names[status] : NULL;
}
