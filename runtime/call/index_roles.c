/* Facts that plugins and users state. An overload's roles come from torchffi::set_roles, else from
 * its definition, else from the table. */
#include "call/index_base.h"
#include "text.h"

typedef struct assignment {
    const struct assignment *earlier;
    const char *name, *line;
} assignment;

/* Under LOCK_REGISTRY. The latest that fits an overload wins. */
static const assignment *latest;

/* Names are as the registry keeps them: "max" covers "max.dim". */
static bool covers(const char *name, const overload *overload) {
    const char *own = overload->as_op.name;
    return text_starts(own, name) && (own[strlen(name)] == '\0' || own[strlen(name)] == '.');
}

const char *index_base_stated_roles(const overload *overload) {
    for (const assignment *at = latest; at; at = at->earlier)
        if (covers(at->name, overload))
            return at->line;
    if (!overload->def || overload->def->roles)
        return overload->def ? overload->def->roles : NULL;
    /* A built-in op with no roles holds no index. Of a plugin's, nobody has said so. */
    return overload->from_plugin ? NULL : "";
}

/* A null line means the table's. */
static bool read_roles(tffi_job *job, const overload *overload, const char *line, roles *found) {
    roles_error error;
    if (line ? !roles_parse(line, &overload->schema, found, &error)
             : !roles_look_up(&overload->schema, found, &error))
        job_fail(job, TFFI_ERROR_VALUE, "in the roles of %s, \"%.*s\" %s", overload->schema.text,
                 error.length, error.word, error.reason);
    return !job->status;
}

const roles *index_base_roles(tffi_job *job, overload *overload) {
    const roles *known = overload->roles;
    if (known)
        return known;
    roles found;
    lock_take(LOCK_REGISTRY);
    roles *kept = read_roles(job, overload, index_base_stated_roles(overload), &found)
                      ? registry_allocate(job, sizeof *kept)
                      : NULL;
    if (kept) {
        *kept = found;
        overload->roles = kept;
    }
    lock_give(LOCK_REGISTRY);
    return kept;
}

/* ---- Ops ----------------------------------------------------------------------------------- */

static const char *lasting(tffi_job *job, const char *text) {
    char *copy = registry_allocate(job, strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static tffi_value set_roles(tffi_job *job, const tffi_value *args) {
    const char *name = args[0].text + (text_starts(args[0].text, "aten::") ? strlen("aten::") : 0);
    roles checked;
    lock_take(LOCK_REGISTRY);
    const tffi_op *op = registry_peek(name);
    for (const overload *at = op ? op->first : NULL; at; at = registry_next(op, at))
        if (!at->factory)
            read_roles(job, at, args[1].text, &checked);
    assignment *added = job->status ? NULL : registry_allocate(job, sizeof *added);
    if (added)
        *added = (assignment){latest, lasting(job, name), lasting(job, args[1].text)};
    if (!job->status) {
        latest = added;
        for (overload *at = op ? op->first : NULL; at; at = registry_next(op, at)) {
            at->roles = NULL;
            at->has_facts = false;
        }
        if (op)
            registry_forget_calls(&op->first->schema);
    }
    lock_give(LOCK_REGISTRY);
    return tffi_none();
}

static tffi_value spell(tffi_job *job, const schema *schema, const roles *found) {
    const char *text = found->refused ? " refused" : "";
    for (int32_t i = 0; i < schema->parameter_count; i++)
        if (found->parameters[i] != ROLE_UNNAMED)
            text = job_format(job, "%s %s=%s", text, schema->parameters[i].name,
                              roles_name(found->parameters[i]))
                       .text;
    int32_t count = schema->result_count;
    while (count > 0 && found->results[count - 1] == ROLE_UNNAMED)
        count--;
    for (int32_t i = 0; i < count; i++)
        text = job_format(job, "%s%s %.*s%s%s", text, i == 0 ? " ->" : "", (int)found->field_length,
                          found->field ? found->field : "", found->field ? "=" : "",
                          roles_name(found->results[i] ? found->results[i] : ROLE_PLAIN))
                   .text;
    return tffi_string(text + (*text == ' '));
}

static tffi_value describe_roles(tffi_job *job, overload *overload) {
    const roles *found = index_base_roles(job, registry_plain(overload));
    if (!found)
        return tffi_none();
    return TFFI_RESULTS(job, tffi_named("name", registry_full_name(job, overload)),
                        tffi_named("roles", spell(job, &registry_plain(overload)->schema, found)));
}

static tffi_value list_roles(tffi_job *job, const tffi_value *args) {
    return registry_map(job, args[0].text, describe_roles);
}

const tffi_op_def roles_ops[] = {
    {"torchffi::roles(str name) -> Any[]", list_roles,
     "A record (name, roles) for each overload: which of its arguments and results are dimensions "
     "or indices, and so shift under index base 1."},
    {"torchffi::set_roles(str name, str roles) -> ()", set_roles,
     "Says which arguments and results of an op or overload are dimensions or indices, as in "
     "\"dim=dim -> plain index\", for the whole process. The op needn't be loaded yet."},
    {NULL},
};
