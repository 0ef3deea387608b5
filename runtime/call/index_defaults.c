/* Shows an overload's defaults as a caller would have to spell them under its index base. */
#include <inttypes.h>

#include "call/index_base.h"

static bool shifts_default(tffi_job *job, overload *overload, int32_t parameter) {
    uint32_t kind = overload->schema.parameters[parameter].default_value.kind;
    if (!job_settings(job)->one_based || (kind != TFFI_INT && kind != TFFI_LIST))
        return false;
    const roles *roles = index_base_roles(job, registry_plain(overload));
    return roles && roles_acts(roles->parameters[parameter]) &&
           roles->parameters[parameter] != ROLE_UNKNOWN;
}

static tffi_value shifted(tffi_job *job, tffi_value value) {
    if (value.kind != TFFI_LIST)
        return value.kind == TFFI_INT && value.integer >= 0 ? tffi_int(value.integer + 1) : value;
    tffi_value *items = job_allocate(job, value.count, sizeof *items);
    for (int64_t i = 0; items && i < value.count; i++)
        items[i] = shifted(job, value.items[i]);
    return tffi_list(items, items ? value.count : 0);
}

tffi_value index_base_default(tffi_job *job, overload *overload, int32_t parameter) {
    tffi_value value = overload->schema.parameters[parameter].default_value;
    return shifts_default(job, overload, parameter) ? shifted(job, value) : value;
}

static const char *spelt(tffi_job *job, tffi_value value) {
    if (value.kind != TFFI_LIST)
        return job_format(job, "%" PRId64, value.integer).text;
    const char *items = "";
    for (int64_t i = 0; i < value.count; i++)
        items = job_format(job, "%s%s%s", items, i ? "," : "", spelt(job, value.items[i])).text;
    return job_format(job, "[%s]", items).text;
}

OUT_OF_LINE const char *index_base_schema_text(tffi_job *job, overload *overload) {
    const char *text = overload->schema.text;
    for (int32_t i = 0; i < overload->schema.parameter_count; i++) {
        if (!shifts_default(job, overload, i))
            continue;
        tffi_value name = job_format(job, " %s=", overload->schema.parameters[i].name);
        const char *start = job->status ? NULL : strstr(text, name.text);
        if (!start)
            continue;
        start += name.count;
        const char *end = *start == '[' ? strchr(start, ']') + 1 : start + strcspn(start, ",)");
        text = job_format(job, "%.*s%s%s", (int)(start - text), text,
                          spelt(job, index_base_default(job, overload, i)), end)
                   .text;
    }
    return text;
}
