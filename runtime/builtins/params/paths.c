/* Joining and splitting dotted paths. */
#include "params.h"

/* "mlp." is as good a prefix as "mlp". */
static int64_t length_without_dot(tffi_value prefix) {
    return prefix.count - (prefix.count > 0 && prefix.text[prefix.count - 1] == '.');
}

tffi_value params_join(tffi_job *job, tffi_value prefix, tffi_value name) {
    int length = (int)length_without_dot(prefix);
    tffi_value path = job->api->format(job, "%.*s%s%.*s", length, length ? prefix.text : "",
                                       length && name.count ? "." : "", (int)name.count,
                                       name.count ? name.text : "");
    if (!job->status && (int64_t)strlen(path.text) < length + name.count + (length && name.count))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a path can't hold a NUL character, as '%s' does",
                  path.text);
    return job->status ? tffi_string("") : path;
}

bool params_strip(tffi_value path, tffi_value prefix, tffi_value *rest) {
    int64_t length = length_without_dot(prefix);
    if (length > 0) {
        if (path.count < length || memcmp(path.text, prefix.text, (size_t)length) != 0 ||
            (path.count > length && path.text[length] != '.'))
            return false;
        length += path.count > length;
    }
    *rest = tffi_span(TFFI_STRING, path.text + length, path.count - length);
    return true;
}
