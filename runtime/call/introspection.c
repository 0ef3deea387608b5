/* Ops that describe ops and dtypes. */
#include <fnmatch.h>

#include "call/index_base.h"
#include "call/prepare.h"
#include "core/values.h"
#include "dtypes.h"
#include "text.h"

#define RECORD TFFI_RESULTS
#define FIELD tffi_named

static tffi_value text_or_none(const char *text) { return text ? tffi_string(text) : tffi_none(); }

/* A list with room for an item for each overload. There may be more by the time it fills. */
typedef struct growing {
    tffi_value list;
    int64_t capacity;
} growing;

static growing list_for_overloads(tffi_job *job, bool search) {
    int64_t count = 0;
    if (!search || registry_sync(job))
        for (const overload *at = registry_first(); at; at = at->next_registered)
            count++;
    void *items = job_allocate(job, count, sizeof(tffi_value));
    return (growing){tffi_list(items, 0), items ? count : 0};
}

static void append(growing *to, tffi_value item) {
    if (to->list.count < to->capacity)
        to->list.items[to->list.count++] = item;
}

/* An overload whose schema disagrees with the dispatcher's can't be called on any path. */
static tffi_value path_of(tffi_job *job, overload *overload) {
    if (!job->status && !prepare(job, overload) && job->status != TFFI_ERROR_MEMORY)
        job_recover(job);
    return tffi_string(!overload->is_prepared || overload->unsupported ? "unsupported"
                       : overload->def || overload->factory            ? "c"
                       : overload->callee.plan                         ? "libffi"
                                                                       : "boxed");
}

static bool name_matches(const char *pattern, const char *name) {
    if (!strpbrk(pattern, "*?["))
        return strstr(name, pattern) != NULL;
    return fnmatch(pattern, name, 0) == 0 ||
           (text_starts(name, "aten::") && fnmatch(pattern, name + strlen("aten::"), 0) == 0);
}

static tffi_value list_ops(tffi_job *job, const tffi_value *args) {
    growing found = list_for_overloads(job, true);
    for (overload *at = registry_first(); at && !job->status; at = at->next_registered) {
        tffi_value name = registry_full_name(job, at);
        if (name_matches(args[0].text, name.text) || name_matches(args[0].text, at->schema.name)) {
            tffi_value path = path_of(job, at);
            append(&found, RECORD(job, FIELD("name", name),
                                  FIELD("schema", tffi_string(index_base_schema_text(job, at))),
                                  FIELD("path", path)));
        }
    }
    return found.list;
}

static tffi_value list_names(tffi_job *job, const tffi_value *args) {
    growing found = list_for_overloads(job, args[1].integer);
    const char *prefix = job_format(job, "%s::", args[0].text).text;
    for (const overload *at = registry_first(); at && !job->status; at = at->next_registered) {
        const char *name = at->schema.name;
        if (!text_starts(name, prefix) || registry_peek(name)->first != at)
            continue;
        bool function = false, method = false;
        for (const overload *each = at; each; each = each->next) {
            function |= each->function && !each->unsupported;
            method |= each->method && !each->unsupported;
        }
        append(&found,
               RECORD(job, FIELD("name", tffi_string(name + strlen(prefix))),
                      FIELD("function", tffi_bool(function)), FIELD("method", tffi_bool(method))));
    }
    return found.list;
}

static tffi_value describe_parameter(tffi_job *job, overload *overload, int32_t index) {
    const schema_field *field = &overload->schema.parameters[index];
    return RECORD(job, FIELD("name", tffi_string(field->name)),
                  FIELD("type", tffi_string(field->spelling)),
                  FIELD("has_default", tffi_bool(field->has_default)),
                  FIELD("default", index_base_default(job, overload, index)),
                  FIELD("keyword_only", tffi_bool(field->keyword_only)),
                  FIELD("mutated", tffi_bool(field->mutated)));
}

static tffi_value describe_result(tffi_job *job, overload *overload, int32_t index) {
    const schema_field *field = &overload->schema.results[index];
    return RECORD(job, FIELD("name", text_or_none(field->name)),
                  FIELD("type", tffi_string(field->spelling)));
}

static tffi_value describe_fields(tffi_job *job, overload *overload, int32_t count,
                                  tffi_value (*describe_one)(tffi_job *, struct overload *,
                                                             int32_t)) {
    tffi_value *items = job_allocate(job, count, sizeof *items);
    for (int32_t i = 0; items && i < count; i++)
        items[i] = describe_one(job, overload, i);
    return tffi_list(items, count);
}

static tffi_value describe_overload(tffi_job *job, overload *overload) {
    const schema *schema = &overload->schema;
    tffi_value path = path_of(job, overload);
    return RECORD(
        job, FIELD("name", registry_full_name(job, overload)),
        FIELD("schema", tffi_string(index_base_schema_text(job, overload))), FIELD("path", path),
        FIELD("doc", tffi_string(overload->def && overload->def->doc ? overload->def->doc : "")),
        FIELD("function", tffi_bool(overload->function)),
        FIELD("method", tffi_bool(overload->method)),
        FIELD("module", tffi_string(overload->module)),
        FIELD("parameters",
              describe_fields(job, overload, schema->parameter_count, describe_parameter)),
        FIELD("results", describe_fields(job, overload, schema->result_count, describe_result)),
        FIELD("declared", tffi_bool(overload->declared)));
}

static tffi_value describe(tffi_job *job, const tffi_value *args) {
    return registry_map(job, args[0].text, describe_overload);
}

static tffi_value check_schemas(tffi_job *job, const tffi_value *args) {
    (void)args;
    growing problems = list_for_overloads(job, true);
    for (overload *at = registry_first(); at && !job->status; at = at->next_registered)
        if (at->declared && !prepare(job, at) && job->status != TFFI_ERROR_MEMORY)
            append(&problems, job_recover(job));
    return problems.list;
}

static tffi_value list_dtypes(tffi_job *job, const tffi_value *args) {
    (void)args;
    int32_t count = bridge.dtype_count < DTYPE_COUNT ? bridge.dtype_count : DTYPE_COUNT;
    tffi_value *items = job_allocate(job, count, sizeof *items);
    for (int32_t code = 0; items && code < count; code++) {
        const tffi_dtype_info *type = dtypes_get(code);
        items[code] = RECORD(job, FIELD("name", tffi_string(type->name)),
                             FIELD("code", tffi_int(code)), FIELD("size", tffi_int(type->size)),
                             FIELD("is_floating", tffi_bool(type->family == TFFI_FAMILY_FLOATING)),
                             FIELD("is_complex", tffi_bool(type->family == TFFI_FAMILY_COMPLEX)),
                             FIELD("alias", text_or_none(type->alias)));
    }
    return tffi_list(items, count);
}

const tffi_op_def introspection_ops[] = {
    {"torchffi::ops(str pattern=\"*\") -> Any[]", list_ops,
     "The overloads whose names match a glob, or contain a plain text: a record (name, schema, "
     "path) for each. The path is \"libffi\", \"boxed\", \"c\" or \"unsupported\"."},
    {"torchffi::names(str namespace=\"aten\", *, bool search=True) -> Any[]", list_names,
     "A record (name, function, method) for each op name in a namespace, for completion. Without "
     "`search`, ops that only the dispatcher has are left out until one has been asked for, which "
     "saves some milliseconds."},
    {"torchffi::describe(str name) -> Any[]", describe,
     "A record (name, schema, path, doc, function, method, module, parameters, results, declared) "
     "for each overload. A parameter is (name, type, has_default, default, keyword_only, mutated), "
     "and a result is (name, type). Defaults are in the caller's index base."},
    {"torchffi::check_schemas() -> str[]", check_schemas,
     "A message for each declared schema that differs from the dispatcher's."},
    {"torchffi::dtypes() -> Any[]", list_dtypes,
     "A record (name, code, size, is_floating, is_complex, alias) for each of libtorch's dtypes."},
    {NULL},
};
