/* Joining and splitting dotted paths. */
#include "params.h"

enum { LONGEST_PATH = 4096 };

tffi_value params_trim(tffi_value prefix) {
    int64_t length = prefix.count - (prefix.count > 0 && prefix.text[prefix.count - 1] == '.');
    return tffi_span(TFFI_STRING, length ? prefix.text : "", length);
}

tffi_value params_join(tffi_job *job, tffi_value prefix, tffi_value name) {
    prefix = params_trim(prefix);
    bool has_dot = prefix.count > 0 && name.count > 0;
    int64_t length = prefix.count + has_dot + name.count;
    if (length > LONGEST_PATH)
        TFFI_FAIL(job, TFFI_ERROR_LIMIT, "a parameter's path is longer than %d bytes",
                  LONGEST_PATH);
    tffi_value path =
        job->api->format(job, "%.*s%s%.*s", (int)prefix.count, prefix.text, has_dot ? "." : "",
                         (int)name.count, name.count ? name.text : "");
    if (!job->status && path.count < length)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a path can't hold a NUL character, as '%s' does",
                  path.text);
    return job->status ? tffi_string("") : path;
}

bool params_strip(tffi_value path, tffi_value prefix, tffi_value *rest) {
    int64_t length = params_trim(prefix).count;
    if (length > 0) {
        if (path.count < length || memcmp(path.text, prefix.text, (size_t)length) != 0 ||
            (path.count > length && path.text[length] != '.'))
            return false;
        length += path.count > length;
    }
    *rest = tffi_span(TFFI_STRING, path.text + length, path.count - length);
    return true;
}
