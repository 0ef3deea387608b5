/* Finds what the caller most likely meant, and says what is wrong with the call. */
#include "call/mismatch.h"

#include <inttypes.h>
#include <stdlib.h>

#include "call/convert.h"
#include "call/index_base.h"
#include "core/objects.h"
#include "core/tensors.h"
#include "core/values.h"
#include "op_facts.h"
#include "text.h"

enum { SHOWN_SIGNATURES = 4, SHOWN_ITEMS = 4, SHOWN_TEXT = 60, LONGEST_COMPARED = 64 };

/* ---- Unknown names ------------------------------------------------------------------------- */

/* Levenshtein's, over names of at most LONGEST_COMPARED bytes. */
static int edit_distance(const char *a, const char *b) {
    int row[LONGEST_COMPARED + 1], length = (int)strlen(b);
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int replaced = diagonal + (*a != b[j - 1]);
            int edited = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replaced < edited ? replaced : edited;
        }
    }
    return row[length];
}

static const char *short_name(const char *name) {
    return text_starts(name, "aten::") ? name + strlen("aten::") : name;
}

static const char *nearest_name(const char *name) {
    const char *nearest = NULL;
    int length = (int)strlen(name), least = length < 6 ? 2 : 3;
    for (const overload *at = registry_first(); at && length <= LONGEST_COMPARED;
         at = at->next_registered) {
        const char *candidate = short_name(at->schema.name), *colons = strstr(candidate, "::");
        if (colons && strcmp(colons + 2, name) == 0 && least > 1) {
            nearest = candidate;
            least = 2;
        }
        int gap = (int)strlen(candidate) - length;
        int distance = gap < least && -gap < least ? edit_distance(candidate, name) : least;
        if (distance < least) {
            nearest = candidate;
            least = distance;
        }
    }
    return nearest;
}

static bool namespace_exists(const char *name, size_t length) {
    for (const overload *at = registry_first(); at; at = at->next_registered)
        if (strncmp(at->schema.name, name, length + strlen("::")) == 0)
            return true;
    return false;
}

void mismatch_unknown_op(tffi_job *job, const char *name) {
    const char *colons = strstr(name, "::");
    const char *base = job_format(job, "%.*s", (int)strcspn(name, "."), name).text;
    const tffi_op *op = registry_peek(base);
    const char *hint = "";
    if (op) {
        hint = " Its overloads are";
        for (const overload *at = op->first; at; at = at->next)
            hint = job_format(job, "%s %s%s", hint, at->as_op.name, at->next ? "," : ".").text;
    } else if (colons && !namespace_exists(name, (size_t)(colons - name))) {
        hint =
            job_format(job, " Nothing is loaded under '%.*s::': first load the plugin that has it.",
                       (int)(colons - name), name)
                .text;
    } else {
        const char *nearest = nearest_name(short_name(base));
        if (nearest)
            hint = job_format(job, " Did you mean '%s'?", nearest).text;
    }
    job_fail(job, TFFI_ERROR_UNKNOWN_OP, "there is no op named '%s'.%s", name, hint);
}

/* ---- Arguments that don't fit -------------------------------------------------------------- */

static const char *show_tensor(tffi_job *job, const tffi_value *value) {
    return tensors_describe_number(job, value).requires_grad ? "Tensor that requires a gradient"
                                                             : "Tensor";
}

/* With all its digits if fewer would round it: 3.0000000000000004 is no int, but 3 looks like one.
 */
static const char *show_real(tffi_job *job, double real) {
    const char *rounded = job_format(job, "%.15g", real).text;
    return strtod(rounded, NULL) == real ? rounded : job_format(job, "%.17g", real).text;
}

static const char *show(tffi_job *job, const tffi_value *value, bool with_items) {
    const char *text = "";
    switch (value->kind) {
    case TFFI_TENSOR:
        return show_tensor(job, value);
    case TFFI_OBJECT: {
        const tffi_class *type = objects_class(job, value);
        return type ? type->name : "";
    }
    case TFFI_INT:
        return job_format(job, "int %" PRId64, value->integer).text;
    case TFFI_UINT:
        return job_format(job, "int %" PRIu64 " (too large for int64)", value->a).text;
    case TFFI_FLOAT:
        return job_format(job, "float %s", show_real(job, value->real)).text;
    case TFFI_STRING:
        /* A long one is left out, not cut, which could split a character. */
        if (value->count == 0 || value->count > SHOWN_TEXT)
            return "str";
        return job_format(job, "str \"%.*s\"", (int)value->count, value->text).text;
    case TFFI_LIST:
        if (!with_items)
            return "list";
        for (int64_t i = 0; i < value->count && i <= SHOWN_ITEMS; i++)
            text = job_format(job, "%s%s%s", text, i ? ", " : "",
                              i < SHOWN_ITEMS ? show(job, &value->items[i], false) : "...")
                       .text;
        return job_format(job, "[%s]", text).text;
    default:
        return values_kind_name(value->kind);
    }
}

static const char *show_all(tffi_job *job, const arguments *given) {
    const char *text = "";
    for (int32_t i = 0; i < given->count; i++) {
        const tffi_value *arg = &given->all[i];
        text = job_format(job, "%s%s%.*s%s%s", text, i ? ", " : "", VALUES_MAX_NAME,
                          arg->name ? arg->name : "", arg->name ? "=" : "", show(job, arg, true))
                   .text;
    }
    return text;
}

/* The item at fault, if it is among those that `show` leaves out of a list. */
static const char *show_hidden_item(tffi_job *job, const schema_type *type,
                                    const tffi_value *list) {
    if (type->kind != TYPE_LIST || list->kind != TFFI_LIST)
        return "";
    const conversion rules = {job, .costly = true};
    int64_t i = 0;
    while (i < list->count && convert_cost(&rules, type->item, &list->items[i]) != COST_NEVER)
        i++;
    if (i < SHOWN_ITEMS || i == list->count)
        return "";
    return job_format(job, ", whose item %" PRId64 " is %s", i + job_settings(job)->one_based,
                      show(job, &list->items[i], false))
        .text;
}

/* Whether the positional arguments would all fit if keyword-only parameters took them too. */
static bool lacks_only_names(tffi_job *job, const overload *candidate, const arguments *given) {
    const conversion rules = {job, true, candidate->facts & FACT_TAKES_NUMBERS};
    bool fits = given->positional_count <= candidate->schema.parameter_count;
    for (int32_t i = 0; fits && i < given->positional_count; i++)
        fits = convert_cost(&rules, &candidate->schema.parameters[i].type, &given->all[i]) !=
               COST_NEVER;
    return fits;
}

static const char *show_mismatch(tffi_job *job, const overload *nearest, const arguments *given) {
    binding binding;
    if (bind_arguments(job, nearest, given, &binding, true) != COST_NEVER || job->status)
        return "";
    const schema_field *parameters = nearest->schema.parameters;
    switch (binding.mismatch) {
    case MISMATCH_TOO_MANY:
        if (lacks_only_names(job, nearest, given))
            return job_format(job,
                              "argument '%s' must be given by keyword, and not as a positional one",
                              parameters[nearest->positional_count].name)
                .text;
        return job_format(job, "it takes at most %d positional argument%s, but got %d",
                          nearest->positional_count, nearest->positional_count == 1 ? "" : "s",
                          given->positional_count)
            .text;
    case MISMATCH_UNKNOWN_KEYWORD:
        return job_format(job, "it has no parameter named '%.*s'", VALUES_MAX_NAME,
                          binding.culprit->name)
            .text;
    case MISMATCH_GIVEN_TWICE:
        return job_format(job, "argument '%s' is given twice", parameters[binding.parameter].name)
            .text;
    case MISMATCH_MISSING:
        return job_format(job, "argument '%s' is missing", parameters[binding.parameter].name).text;
    default:
        return job_format(
                   job, "argument '%s' must be %s, but got %s%s",
                   parameters[binding.parameter].name, parameters[binding.parameter].spelling,
                   show(job, binding.culprit, true),
                   show_hidden_item(job, &parameters[binding.parameter].type, binding.culprit))
            .text;
    }
}

/* Higher is nearer. An overload that needs arguments beyond those given is the farther for each. */
static int32_t nearness(tffi_job *job, const overload *candidate, const arguments *given) {
    binding binding;
    if (candidate->unsupported ||
        bind_arguments(job, candidate, given, &binding, true) != COST_NEVER)
        return INT32_MIN + 1;
    if (binding.mismatch == MISMATCH_TOO_MANY && given->count >= candidate->least_arguments &&
        lacks_only_names(job, candidate, given))
        return INT32_MAX;
    int32_t lacking =
        candidate->least_arguments > given->count ? candidate->least_arguments - given->count : 0;
    int32_t progress =
        binding.mismatch == MISMATCH_TOO_MANY ? candidate->positional_count : binding.parameter;
    /* Kinds are checked in order, so a missing argument may come after some that fit. */
    int32_t stage =
        binding.mismatch >= MISMATCH_MISSING ? MISMATCH_MISSING : (int32_t)binding.mismatch;
    return 256 * (stage - lacking) + 2 * progress + (binding.mismatch == MISMATCH_MISSING);
}

void mismatch_explain(tffi_job *job, const tffi_op *op, const arguments *given) {
    overload *shown[SHOWN_SIGNATURES] = {NULL};
    int32_t scores[SHOWN_SIGNATURES] = {0};
    for (overload *at = op->first; at && !job->status; at = registry_next(op, at)) {
        int32_t score = nearness(job, at, given), place = SHOWN_SIGNATURES;
        for (; place > 0 && (!shown[place - 1] || scores[place - 1] < score); place--) {
            if (place < SHOWN_SIGNATURES) {
                shown[place] = shown[place - 1];
                scores[place] = scores[place - 1];
            }
        }
        if (place < SHOWN_SIGNATURES) {
            shown[place] = at;
            scores[place] = score;
        }
    }
    if (!shown[0] || job->status)
        return;
    if (shown[0]->unsupported) {
        job_fail(job, TFFI_ERROR_NOT_IMPLEMENTED, "%s: named tensors are not supported", op->name);
        return;
    }
    const char *signatures = "";
    for (int i = 0; i < SHOWN_SIGNATURES && shown[i] && !shown[i]->unsupported; i++)
        signatures =
            job_format(job, "%s\n    %s", signatures, index_base_schema_text(job, shown[i])).text;
    job_fail(job, TFFI_ERROR_TYPE, "%s: %s.\nGiven: (%s)\nNearest signatures:%s", op->name,
             show_mismatch(job, shown[0], given), show_all(job, given), signatures);
}
