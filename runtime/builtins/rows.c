/* Reads a row's call into a plan at its first use, and runs the plan. */
#include "builtins/rows.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "builtins/inspect.h"
#include "schema.h"
#include "text.h"

enum { MOST_ARGUMENTS = 16, ABSENT = -1 };

typedef struct term {
    int32_t parameter; /* or ABSENT, for the constant */
    tffi_value constant;
} term;

typedef struct argument {
    const char *keyword;
    term value, fallback;
} argument;

typedef struct row_plan {
    arena memory; /* holds the plan itself */
    const char *op, *inplace_op, *indices_op;
    int32_t inplace, return_indices, size_average, reduce, reduction; /* positions, or ABSENT */
    bool keeps_first;
    int32_t count;
    argument arguments[MOST_ARGUMENTS];
} row_plan;

/* ---- Planning ------------------------------------------------------------------------------ */

static const term no_term = {ABSENT};

static term read_term(tffi_job *job, const schema *signature, const char *word) {
    if (*word == '"')
        return (term){ABSENT, tffi_span(TFFI_STRING, word + 1, (int64_t)strlen(word) - 2)};
    char *end;
    int64_t number = strtoll(word, &end, 10);
    if (!*end)
        return (term){ABSENT, tffi_int(number)};
    if (strcmp(word, "True") == 0 || strcmp(word, "False") == 0)
        return (term){ABSENT, tffi_bool(*word == 'T')};
    term found = {schema_find(signature, word)};
    if (found.parameter == ABSENT)
        TFFI_FAIL(job, TFFI_ERROR_USAGE, "%s has no parameter %s", signature->name, word);
    return found;
}

static void pass_all(const schema *signature, row_plan *plan) {
    static const char *const kept[] = {"inplace", "return_indices", "size_average", "reduce", NULL};
    for (int32_t i = 0; i < signature->parameter_count; i++) {
        const schema_field *field = &signature->parameters[i];
        if (text_find(field->name, strlen(field->name), kept) < 0)
            plan->arguments[plan->count++] =
                (argument){field->keyword_only ? field->name : NULL, {i}, no_term};
    }
}

/* Cuts the text into words, which the plan then points to. */
static void read_call(tffi_job *job, const schema *signature, char *text, row_plan *plan) {
    static const char gaps[] = "(), ";
    char *rest;
    plan->op = strtok_r(text, gaps, &rest);
    for (char *word; (word = strtok_r(NULL, gaps, &rest));) {
        char *equals = strchr(word, '=');
        if (equals)
            *equals = '\0';
        if (strcmp(word, "[0]") == 0)
            plan->keeps_first = true;
        else if (strcmp(word, "or") == 0)
            plan->arguments[plan->count - 1].fallback =
                read_term(job, signature, strtok_r(NULL, gaps, &rest));
        else
            plan->arguments[plan->count++] =
                (argument){equals ? word : NULL,
                           read_term(job, signature, equals ? equals + 1 : word), no_term};
    }
    if (plan->count == 0)
        pass_all(signature, plan);
}

static const char *joined(arena *memory, const char *name, const char *suffix) {
    char *text = arena_allocate(memory, strlen(name) + strlen(suffix) + 1);
    if (text)
        stpcpy(stpcpy(text, name), suffix);
    return text;
}

/* Null if memory runs out. */
static row_plan *make_plan(tffi_job *job, const row *source, arena *memory) {
    schema signature;
    schema_error error;
    row_plan *plan = arena_allocate(memory, sizeof *plan);
    char *call = arena_text(memory, source->call, strlen(source->call));
    if (!plan || !call || !schema_parse(memory, source->schema, &signature, &error))
        return NULL;
    read_call(job, &signature, call, plan);
    plan->inplace = schema_find(&signature, "inplace");
    plan->return_indices = signature.results->type.kind == TYPE_ANY
                               ? schema_find(&signature, "return_indices")
                               : ABSENT;
    plan->size_average = schema_find(&signature, "size_average");
    plan->reduce = schema_find(&signature, "reduce");
    plan->reduction = schema_find(&signature, "reduction");
    plan->inplace_op = joined(memory, plan->op, "_");
    plan->indices_op = joined(memory, signature.name, "_with_indices");
    return plan->inplace_op && plan->indices_op ? plan : NULL;
}

/* Two threads may both make the plan. The slower drops its own. */
__attribute__((cold)) static const row_plan *keep_plan(tffi_job *job, row *source) {
    arena memory = {0};
    row_plan *plan = make_plan(job, source, &memory), *earlier = NULL;
    if (!plan)
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    else
        plan->memory = memory;
    if (!job->status && atomic_compare_exchange_strong(&source->plan, &earlier, plan))
        return plan;
    arena_free(&memory);
    return earlier;
}

/* ---- Running ------------------------------------------------------------------------------- */

tffi_value rows_reduction(tffi_job *job, tffi_value size_average, tffi_value reduce,
                          tffi_value name) {
    static const char *const names[] = {"none", "mean", "sum", NULL};
    if (size_average.kind != TFFI_NONE || reduce.kind != TFFI_NONE) {
        int code = reduce.kind == TFFI_BOOL && !reduce.integer               ? REDUCTION_NONE
                   : size_average.kind == TFFI_BOOL && !size_average.integer ? REDUCTION_SUM
                                                                             : REDUCTION_MEAN;
        tffi_value advice = job->api->format(
            job, "size_average and reduce are deprecated: use reduction=\"%s\"", names[code]);
        job->api->warn(job, advice.text);
        return tffi_int(code);
    }
    int32_t code = text_find(name.text, (size_t)name.count, names);
    if (code >= 0)
        return tffi_int(code);
    if (!inspect_is_text(name, "elementwise_mean"))
        return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                         "reduction must be \"none\", \"mean\" or \"sum\", not \"%.64s\"",
                         name.text);
    job->api->warn(job, "reduction=\"elementwise_mean\" is deprecated: use reduction=\"mean\"");
    return tffi_int(REDUCTION_MEAN);
}

static tffi_value argument_at(const tffi_value *args, int32_t position) {
    return position == ABSENT ? tffi_none() : args[position];
}

static const tffi_value *value_of(const term *source, const tffi_value *args) {
    return source->parameter == ABSENT ? &source->constant : &args[source->parameter];
}

static tffi_value run_plan(tffi_job *job, const row_plan *plan, const tffi_value *args) {
    tffi_value passed[MOST_ARGUMENTS];
    int64_t count = 0;
    for (const argument *at = plan->arguments; at < plan->arguments + plan->count; at++) {
        const tffi_value *value = value_of(&at->value, args);
        if (value->kind == TFFI_NONE)
            value = value_of(&at->fallback, args);
        bool is_off = value->kind == TFFI_NONE || (value->kind == TFFI_BOOL && !value->integer);
        if (!at->keyword || !is_off)
            passed[count++] = (tffi_value){value->kind, 0, at->keyword, {value->a}, {value->b}};
    }
    const char *op = argument_at(args, plan->inplace).integer ? plan->inplace_op : plan->op;
    tffi_value result = job->api->call(job, op, passed, count);
    return plan->keeps_first && !job->status ? tffi_named(NULL, result.items[0]) : result;
}

tffi_value rows_run(tffi_job *job, const tffi_value *args) {
    row *source = job->data;
    const row_plan *plan = atomic_load_explicit(&source->plan, memory_order_acquire);
    if (!plan && !(plan = keep_plan(job, source)))
        return tffi_none();
    if (argument_at(args, plan->return_indices).integer)
        return job->api->call(job, plan->indices_op, args, job->count);
    if (!source->check && plan->reduction == ABSENT)
        return run_plan(job, plan, args);

    tffi_value changed[MOST_ARGUMENTS];
    memcpy(changed, args, (size_t)job->count * sizeof *args);
    if (plan->reduction != ABSENT)
        changed[plan->reduction] =
            rows_reduction(job, argument_at(args, plan->size_average),
                           argument_at(args, plan->reduce), args[plan->reduction]);
    if (source->check && !job->status)
        source->check(job, changed);
    return run_plan(job, plan, changed);
}
