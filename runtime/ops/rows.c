/* Reads a row's call into a plan at its first use, and runs the plan. */
#include "ops/rows.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "ops/inspect.h"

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
    tffi_value texts; /* held: all that the plan's names point into */
    const char *op, *inplace_op, *indices_op;
    int32_t inplace, return_indices, size_average, reduce, reduction; /* positions, or ABSENT */
    bool keeps_first;
    int32_t count;
    argument arguments[MOST_ARGUMENTS];
} row_plan;

/* ---- Planning ------------------------------------------------------------------------------ */

static const term no_term = {ABSENT};

/* The fields of a parameter in torchffi::describe. */
enum { PARAMETER_NAME = 0, PARAMETER_KEYWORD_ONLY = 4 };

static int32_t position_of(tffi_value parameters, const char *name) {
    for (int32_t i = 0; i < parameters.count; i++)
        if (inspect_is_text(parameters.items[i].items[PARAMETER_NAME], name))
            return i;
    return ABSENT;
}

static term read_term(tffi_job *job, tffi_value parameters, const char *word) {
    if (*word == '"')
        return (term){ABSENT, tffi_span(TFFI_STRING, word + 1, (int64_t)strlen(word) - 2)};
    char *end;
    int64_t number = strtoll(word, &end, 10);
    if (!*end)
        return (term){ABSENT, tffi_int(number)};
    if (strcmp(word, "True") == 0 || strcmp(word, "False") == 0)
        return (term){ABSENT, tffi_bool(*word == 'T')};
    term found = {position_of(parameters, word)};
    if (found.parameter == ABSENT)
        TFFI_FAIL(job, TFFI_ERROR_USAGE, "a row names %s, which is no parameter", word);
    return found;
}

static void pass_all(tffi_value parameters, row_plan *plan) {
    static const char *const kept[] = {"inplace", "return_indices", "size_average", "reduce", NULL};
    for (int32_t i = 0; i < parameters.count; i++) {
        const tffi_value *fields = parameters.items[i].items;
        const char *keyword =
            fields[PARAMETER_KEYWORD_ONLY].integer ? fields[PARAMETER_NAME].text : NULL;
        if (inspect_find_text(fields[PARAMETER_NAME], kept) < 0)
            plan->arguments[plan->count++] = (argument){keyword, {i}, no_term};
    }
}

/* Cuts the text into words, which the plan then points to. */
static void read_call(tffi_job *job, tffi_value parameters, char *text, row_plan *plan) {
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
                read_term(job, parameters, strtok_r(NULL, gaps, &rest));
        else
            plan->arguments[plan->count++] =
                (argument){equals ? word : NULL,
                           read_term(job, parameters, equals ? equals + 1 : word), no_term};
    }
    if (plan->count == 0)
        pass_all(parameters, plan);
}

static void fill_plan(tffi_job *job, const row *source, row_plan *plan) {
    const char *schema = source->schema, *call = source->call;
    int op_length = (int)strcspn(schema, ".("), length = (int)strcspn(schema, "(");
    tffi_value overloads = TFFI_CALL(
        job, "torchffi::describe",
        job->api->format(job, "%.*s%s", length, schema, length == op_length ? ".default" : ""));
    if (job->status)
        return;
    plan->texts = job->api->hold(
        job, tffi_list(TFFI_ITEMS(inspect_find(overloads.items[0], "parameters"), tffi_string(call),
                                  job->api->format(job, "%.*s_", (int)strcspn(call, "("), call),
                                  job->api->format(job, "%.*s_with_indices", op_length, schema))));
    if (job->status)
        return;
    const tffi_value *texts = plan->texts.items, parameters = texts[0];
    read_call(job, parameters, (char *)texts[1].text, plan);
    plan->inplace_op = texts[2].text;
    plan->indices_op = texts[3].text;
    plan->inplace = position_of(parameters, "inplace");
    plan->return_indices =
        strstr(schema, "-> Any") ? position_of(parameters, "return_indices") : ABSENT;
    plan->size_average = position_of(parameters, "size_average");
    plan->reduce = position_of(parameters, "reduce");
    plan->reduction = position_of(parameters, "reduction");
}

/* Two threads may both make the plan. The slower drops its own. */
__attribute__((cold)) static const row_plan *keep_plan(tffi_job *job, row *source) {
    row_plan *plan = calloc(1, sizeof *plan), *earlier = NULL;
    if (!plan) {
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
        return NULL;
    }
    fill_plan(job, source, plan);
    if (!job->status && atomic_compare_exchange_strong(&source->plan, &earlier, plan))
        return plan;
    job->api->release(&plan->texts);
    free(plan);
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
    int32_t code = inspect_find_text(name, names);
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
