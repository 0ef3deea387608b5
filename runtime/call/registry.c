/* The registry. Adding is in two steps, so that a failure adds nothing: overloads are first built
 * into a batch, and then published, which can't fail. */
#include "call/registry.h"

#include <pthread.h>

#include "call/mismatch.h"
#include "core/table.h"
#include "core/values.h"
#include "op_facts.h"
#include "text.h"

#define ATEN "aten::"

/* Under LOCK_REGISTRY. Names are stored without "aten::". */
static table names;
static arena memory;
static overload *_Atomic first_registered, *_Atomic last_registered;
static atomic_uint version;

/* An overload that waits to be published, with the name that it will need if it is the first. */
typedef struct pending {
    overload overload;
    tffi_op op;
    struct pending *next;
} pending;

typedef struct batch {
    pending *first, *last;
    size_t count;
} batch;

static const char *key_of(const char *name) {
    return text_starts(name, ATEN) ? name + strlen(ATEN) : name;
}

void *registry_allocate(tffi_job *job, size_t size) {
    void *allocated = arena_allocate(&memory, size);
    if (!allocated)
        job_out_of_memory(job);
    return allocated;
}

/* ---- Building ------------------------------------------------------------------------------ */

static void analyse(overload *fresh) {
    const schema *schema = &fresh->schema;
    for (int32_t i = 0; i < schema->parameter_count; i++) {
        const schema_field *parameter = &schema->parameters[i];
        fresh->positional_count += !parameter->keyword_only;
        fresh->least_arguments += !parameter->has_default;
        fresh->least_keywords += !parameter->has_default && parameter->keyword_only;
        fresh->mutates |= parameter->mutated;
        fresh->aliases |= parameter->alias != NULL;
    }
    fresh->self = schema_find(schema, "self");

    int32_t last = fresh->positional_count - 1;
    const schema_type *type = last == (fresh->self == 0) ? &schema->parameters[last].type : NULL;
    fresh->sizes = type && type->kind == TYPE_LIST && type->item->kind == TYPE_INT ? last : -1;
}

static overload *build(tffi_job *job, batch *added, const schema *schema) {
    const char *key = key_of(schema->name);
    const char *suffix = *schema->overload_name ? schema->overload_name : "default";
    pending *fresh = registry_allocate(job, sizeof *fresh);
    char *full_key = registry_allocate(job, strlen(key) + strlen(suffix) + 2);
    if (!fresh || !full_key)
        return NULL;
    stpcpy(stpcpy(stpcpy(full_key, key), "."), suffix);
    fresh->op.name = key;
    fresh->overload.as_op = (tffi_op){full_key, &fresh->overload, true};
    fresh->overload.schema = *schema;
    fresh->overload.function = true;
    fresh->overload.module = "";
    analyse(&fresh->overload);
    *(added->last ? &added->last->next : &added->first) = fresh;
    added->last = fresh;
    added->count++;
    return &fresh->overload;
}

static overload *parse_and_build(tffi_job *job, batch *added, const char *text) {
    schema schema;
    schema_error error;
    if (schema_parse(&memory, text, &schema, &error))
        return build(job, added, &schema);
    job_fail(job, error.out_of_memory ? TFFI_ERROR_MEMORY : TFFI_ERROR_PLUGIN,
             "%s, at character %zu of the schema %s", error.reason, error.offset + 1, text);
    return NULL;
}

typedef enum origin { FROM_RUNTIME, FROM_BRIDGE, FROM_PLUGIN } origin;

static void build_table(tffi_job *job, batch *added, const tffi_op_def *defs, origin origin) {
    for (const tffi_op_def *def = defs; def->schema && !job->status; def++) {
        overload *fresh = parse_and_build(job, added, def->schema);
        if (!fresh)
            return;
        if (!def->kernel)
            job_fail(job, TFFI_ERROR_PLUGIN, "%s has no kernel", def->schema);
        fresh->def = def;
        fresh->from_plugin = origin == FROM_PLUGIN;
        fresh->callee = (callee){&fresh->schema, def->kernel, def->data, origin == FROM_BRIDGE,
                                 def->flags & TFFI_OP_QUICK};
        fresh->method = def->flags & TFFI_OP_METHOD;
    }
}

/* An op that takes tensor options makes a new tensor. */
static bool is_factory(const schema *schema) {
    int32_t option = schema_find(schema, "pin_memory");
    return option >= 0 && schema->parameters[option].keyword_only && schema->result_count == 1 &&
           !(op_facts_flags(schema) & FACT_NO_FACTORY);
}

static void build_factory(tffi_job *job, batch *added, overload *plain) {
    const schema *base = &plain->schema;
    const char *open = strchr(base->text, '('), *close = strstr(base->text, ") ->");
    if (!close)
        return;
    int64_t mark = job_mark(job);
    tffi_value text = job_format(job, "%s.%s%srequires_grad%.*s, bool requires_grad%s", base->name,
                                 base->overload_name, *base->overload_name ? "_" : "",
                                 (int)(close - open), open, close);
    overload *fresh = parse_and_build(job, added, text.text);
    job_rewind(job, mark);
    if (fresh) {
        fresh->factory = plain;
        fresh->function = plain->function;
        fresh->method = plain->method;
        fresh->module = plain->module;
    }
}

static void build_declared(tffi_job *job, batch *added, const declarations *declared) {
    for (const declaration *entry = declared->first; entry && !job->status; entry = entry->next) {
        overload *fresh = build(job, added, &entry->schema);
        if (!fresh)
            return;
        fresh->declared = true;
        fresh->symbol = entry->symbol;
        fresh->repeatable = !fresh->mutates && entry->schema.result_count > 0;
        /* Only the C++ types tell: the dispatcher spells a Dimname "str". */
        fresh->unsupported = strstr(entry->symbol, "7Dimname");
        fresh->function = entry->function;
        fresh->method = entry->method;
        fresh->module = entry->module;
    }
    for (pending *at = added->first; at && at->overload.declared && !job->status; at = at->next)
        if (is_factory(&at->overload.schema) && !at->overload.unsupported)
            build_factory(job, added, &at->overload);
}

/* ---- Publishing ---------------------------------------------------------------------------- */

static void refuse_duplicates(tffi_job *job, const batch *added, int32_t status) {
    arena scratch = {0};
    table seen = {NULL};
    if (!table_reserve(&seen, &scratch, added->count))
        job_out_of_memory(job);
    for (pending *at = added->first; at && !job->status; at = at->next) {
        const char *key = at->overload.as_op.name;
        if (table_find(&names, key) || table_find(&seen, key))
            job_fail(job, status, "%s is defined twice",
                     registry_full_name(job, &at->overload).text);
        else
            table_add(&seen, key, at);
    }
    arena_free(&scratch);
}

uint32_t registry_version(void) { return version; }

void registry_forget_calls(const schema *schema) {
    tffi_op *op = table_find(&names, key_of(schema->name));
    version++;
    op->cache = NULL;
    for (overload *at = op->first; at; at = at->next)
        at->as_op.cache = NULL;
}

static bool publish(tffi_job *job, const batch *added, int32_t status_for_duplicates) {
    if (!job->status)
        refuse_duplicates(job, added, status_for_duplicates);
    if (!job->status && !table_reserve(&names, &memory, 2 * added->count))
        job_out_of_memory(job);
    for (pending *at = added->first; at && !job->status; at = at->next) {
        overload *fresh = &at->overload;
        tffi_op *op = table_find(&names, at->op.name);
        overload *_Atomic *link = op ? &op->first : &at->op.first;
        while (*link)
            link = &(*link)->next;
        *link = fresh;
        if (op)
            registry_forget_calls(&fresh->schema);
        else
            table_add(&names, at->op.name, &at->op);
        table_add(&names, fresh->as_op.name, &fresh->as_op);
        *(last_registered ? &last_registered->next_registered : &first_registered) = fresh;
        last_registered = fresh;
    }
    return !job->status;
}

bool registry_start(tffi_job *job, const declarations *declared, const tffi_op_def *const *own,
                    const tffi_op_def *const *built_in) {
    batch added = {0};
    lock_take(LOCK_REGISTRY);
    build_declared(job, &added, declared);
    for (; *own; own++)
        build_table(job, &added, *own, FROM_RUNTIME);
    for (; *built_in; built_in++)
        build_table(job, &added, *built_in, FROM_RUNTIME);
    for (int32_t i = 0; bridge.ops(i); i++)
        build_table(job, &added, bridge.ops(i), FROM_BRIDGE);
    if (!publish(job, &added, TFFI_ERROR_STARTUP)) {
        arena_free(&memory);
        names = (table){NULL};
    }
    lock_give(LOCK_REGISTRY);
    return !job->status;
}

bool registry_define(tffi_job *job, const tffi_op_def *defs) {
    batch added = {0};
    lock_take(LOCK_REGISTRY);
    build_table(job, &added, defs, FROM_PLUGIN);
    publish(job, &added, TFFI_ERROR_PLUGIN);
    lock_give(LOCK_REGISTRY);
    return !job->status;
}

/* ---- The dispatcher's other ops ------------------------------------------------------------ */

static pthread_mutex_t loading;

void registry_lock_libraries(void) { pthread_mutex_lock(&loading); }
void registry_unlock_libraries(void) { pthread_mutex_unlock(&loading); }

/* Again in a forked child, where the thread that held it doesn't exist. */
static void make_lock(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&loading, &attributes);
}

__attribute__((constructor)) static void start_lock(void) {
    make_lock();
    pthread_atfork(NULL, NULL, make_lock);
}

bool registry_lacks(const char *name, const char *overload_name) {
    char key[VALUES_MAX_NAME];
    snprintf(key, sizeof key, "%s.%s", name, *overload_name ? overload_name : "default");
    return !registry_peek(key);
}

/* A schema that doesn't parse, such as one with `...`, is of an op that only TorchScript calls. It
 * comes up again at every sync, so trying it must take no lasting memory. */
static void build_dispatched(tffi_job *job, const char *text) {
    arena scratch = {0};
    schema tried;
    schema_error error;
    if (schema_parse(&scratch, text, &tried, &error) || error.out_of_memory)
        parse_and_build(job, job->data, text);
    arena_free(&scratch);
}

bool registry_sync(tffi_job *job) {
    batch added = {0};
    void *data = job->data;
    job->data = &added;
    registry_lock_libraries();
    lock_take(LOCK_REGISTRY);
    bridge.operator_each(job, registry_lacks, build_dispatched);
    publish(job, &added, TFFI_ERROR_PLUGIN);
    lock_give(LOCK_REGISTRY);
    registry_unlock_libraries();
    job->data = data;
    return !job->status;
}

/* ---- Finding ------------------------------------------------------------------------------- */

const tffi_op *registry_peek(const char *name) { return table_find(&names, key_of(name)); }

/* Without the name's "aten::", and then in the dispatcher. */
OUT_OF_LINE static const tffi_op *find_further(tffi_job *job, const char *name) {
    const tffi_op *op = registry_peek(name);
    if (op)
        return op;
    if (strnlen(name, VALUES_MAX_NAME + 1) > VALUES_MAX_NAME)
        job_fail(job, TFFI_ERROR_LIMIT, "an op's name is longer than %d bytes", VALUES_MAX_NAME);
    else if (registry_sync(job))
        op = registry_peek(name);
    if (!op && !job->status)
        mismatch_unknown_op(job, name);
    return op;
}

const tffi_op *registry_find(tffi_job *job, const char *name) {
    const tffi_op *op = table_find(&names, name);
    return LIKELY(op) ? op : find_further(job, name);
}

overload *registry_first(void) { return first_registered; }

tffi_value registry_map(tffi_job *job, const char *name,
                        tffi_value (*each)(tffi_job *, overload *)) {
    const tffi_op *op = registry_find(job, name);
    overload *next = op ? op->first : NULL;
    int32_t count = 0;
    for (const overload *at = next; at; at = registry_next(op, at))
        count++;
    tffi_value *items = job_allocate(job, count, sizeof *items);
    for (int32_t i = 0; items && next && i < count; i++, next = next->next)
        items[i] = each(job, next);
    return tffi_list(items, count);
}

tffi_value registry_full_name(tffi_job *job, const overload *overload) {
    const schema *schema = &overload->schema;
    return job_format(job, "%s%s%s", schema->name, *schema->overload_name ? "." : "",
                      schema->overload_name);
}
