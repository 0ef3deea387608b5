/* Parses a wrapper's call at its first use, and runs it. */
#include "ops/wrappers.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "ops/inspect.h"

enum { MAX_ARGUMENTS = 16, ABSENT = -1 };

typedef struct expression {
    int32_t parameter; /* or ABSENT, for the constant */
    tffi_value constant;
} expression;

typedef struct argument {
    const char *keyword;
    expression value, fallback;
} argument;

typedef struct parsed_call {
    tffi_value texts; /* held: the strings that the names below point into */
    const char *op, *inplace_op, *indices_op;
    int32_t inplace, return_indices, size_average, reduce, reduction; /* positions, or ABSENT */
    bool keeps_first;
    int32_t count;
    argument arguments[MAX_ARGUMENTS];
} parsed_call;

/* ---- Parsing ------------------------------------------------------------------------------- */

static const expression no_expression = {ABSENT};

/* The fields of a parameter in torchffi::describe. */
enum { PARAMETER_NAME = 0, PARAMETER_KEYWORD_ONLY = 4 };

static int32_t position_of(tffi_value parameters, const char *name) {
    for (int32_t i = 0; i < parameters.count; i++)
        if (inspect_is_text(parameters.items[i].items[PARAMETER_NAME], name))
            return i;
    return ABSENT;
}

static expression parse_expression(tffi_job *job, tffi_value parameters, const char *word) {
    if (*word == '"')
        return (expression){ABSENT, tffi_span(TFFI_STRING, word + 1, (int64_t)strlen(word) - 2)};
    char *end;
    int64_t number = strtoll(word, &end, 10);
    if (!*end)
        return (expression){ABSENT, tffi_int(number)};
    if (strcmp(word, "True") == 0 || strcmp(word, "False") == 0)
        return (expression){ABSENT, tffi_bool(*word == 'T')};
    expression result = {position_of(parameters, word)};
    if (result.parameter == ABSENT)
        TFFI_FAIL(job, TFFI_ERROR_USAGE, "a row names %s, which is no parameter", word);
    return result;
}

static void pass_all(tffi_value parameters, parsed_call *parsed) {
    static const char *const special[] = {"inplace", "return_indices", "size_average", "reduce",
                                          NULL};
    for (int32_t i = 0; i < parameters.count; i++) {
        const tffi_value *fields = parameters.items[i].items;
        const char *keyword =
            fields[PARAMETER_KEYWORD_ONLY].integer ? fields[PARAMETER_NAME].text : NULL;
        if (inspect_find_text(fields[PARAMETER_NAME], special) < 0)
            parsed->arguments[parsed->count++] = (argument){keyword, {i}, no_expression};
    }
}

/* Splits the text into words in place. The parsed call points into it. */
static void parse_call(tffi_job *job, tffi_value parameters, char *text, parsed_call *parsed) {
    static const char separators[] = "(), ";
    char *rest;
    parsed->op = strtok_r(text, separators, &rest);
    for (char *word; (word = strtok_r(NULL, separators, &rest));) {
        char *equals = strchr(word, '=');
        if (equals)
            *equals = '\0';
        if (strcmp(word, "[0]") == 0)
            parsed->keeps_first = true;
        else if (strcmp(word, "or") == 0)
            parsed->arguments[parsed->count - 1].fallback =
                parse_expression(job, parameters, strtok_r(NULL, separators, &rest));
        else
            parsed->arguments[parsed->count++] = (argument){
                equals ? word : NULL, parse_expression(job, parameters, equals ? equals + 1 : word),
                no_expression};
    }
    if (parsed->count == 0)
        pass_all(parameters, parsed);
}

static void parse_wrapper(tffi_job *job, const wrapper *wrapper, parsed_call *parsed) {
    const char *schema = wrapper->schema, *call = wrapper->call;
    int op_length = (int)strcspn(schema, ".("), length = (int)strcspn(schema, "(");
    tffi_value overloads = TFFI_CALL(
        job, "torchffi::describe",
        job->api->format(job, "%.*s%s", length, schema, length == op_length ? ".default" : ""));
    if (job->status)
        return;
    parsed->texts = job->api->hold(
        job, tffi_list(TFFI_ITEMS(inspect_find(overloads.items[0], "parameters"), tffi_string(call),
                                  job->api->format(job, "%.*s_", (int)strcspn(call, "("), call),
                                  job->api->format(job, "%.*s_with_indices", op_length, schema))));
    if (job->status)
        return;
    const tffi_value *texts = parsed->texts.items, parameters = texts[0];
    parse_call(job, parameters, (char *)texts[1].text, parsed);
    parsed->inplace_op = texts[2].text;
    parsed->indices_op = texts[3].text;
    parsed->inplace = position_of(parameters, "inplace");
    parsed->return_indices =
        strstr(schema, "-> Any") ? position_of(parameters, "return_indices") : ABSENT;
    parsed->size_average = position_of(parameters, "size_average");
    parsed->reduce = position_of(parameters, "reduce");
    parsed->reduction = position_of(parameters, "reduction");
}

/* Two threads may both parse the call. The slower one frees its copy. */
__attribute__((cold)) static const parsed_call *parse_once(tffi_job *job, wrapper *wrapper) {
    parsed_call *parsed = calloc(1, sizeof *parsed), *earlier = NULL;
    if (!parsed) {
        TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
        return NULL;
    }
    parse_wrapper(job, wrapper, parsed);
    if (!job->status && atomic_compare_exchange_strong(&wrapper->parsed, &earlier, parsed))
        return parsed;
    job->api->release(&parsed->texts);
    free(parsed);
    return earlier;
}

/* ---- Running ------------------------------------------------------------------------------- */

tffi_value wrapper_reduction(tffi_job *job, tffi_value size_average, tffi_value reduce,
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

static const tffi_value *value_of(const expression *source, const tffi_value *args) {
    return source->parameter == ABSENT ? &source->constant : &args[source->parameter];
}

static tffi_value run_call(tffi_job *job, const parsed_call *parsed, const tffi_value *args) {
    tffi_value passed[MAX_ARGUMENTS];
    int64_t count = 0;
    for (int32_t i = 0; i < parsed->count; i++) {
        const argument *argument = &parsed->arguments[i];
        const tffi_value *value = value_of(&argument->value, args);
        if (value->kind == TFFI_NONE)
            value = value_of(&argument->fallback, args);
        bool is_off = value->kind == TFFI_NONE || (value->kind == TFFI_BOOL && !value->integer);
        if (!argument->keyword || !is_off)
            passed[count++] =
                (tffi_value){value->kind, 0, argument->keyword, {value->a}, {value->b}};
    }
    const char *op = argument_at(args, parsed->inplace).integer ? parsed->inplace_op : parsed->op;
    tffi_value result = job->api->call(job, op, passed, count);
    return parsed->keeps_first && !job->status ? tffi_named(NULL, result.items[0]) : result;
}

tffi_value wrapper_run(tffi_job *job, const tffi_value *args) {
    wrapper *wrapper = job->data;
    const parsed_call *parsed = atomic_load_explicit(&wrapper->parsed, memory_order_acquire);
    if (!parsed && !(parsed = parse_once(job, wrapper)))
        return tffi_none();
    if (argument_at(args, parsed->return_indices).integer)
        return job->api->call(job, parsed->indices_op, args, job->count);

    tffi_value changed[MAX_ARGUMENTS];
    memcpy(changed, args, (size_t)job->count * sizeof *args);
    if (parsed->reduction != ABSENT)
        changed[parsed->reduction] =
            wrapper_reduction(job, argument_at(args, parsed->size_average),
                              argument_at(args, parsed->reduce), args[parsed->reduction]);
    if (wrapper->check && !job->status)
        wrapper->check(job, changed);
    return run_call(job, parsed, changed);
}
