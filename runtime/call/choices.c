/* A pattern is a leading 1, a byte for each argument, and after a list's a byte for its items. */
#include "call/choices.h"

#include "call/convert.h"
#include "call/prepare.h"
#include "call/route.h"
#include "core/values.h"

enum { MOST_FOR_AN_OP = 32 };

/* An argument's byte is its kind, or WHOLE for a float that may serve as an int, and these bits. */
enum { WHOLE = TFFI_ELLIPSIS + 1, NAMED = 32, RECEIVER = 64 };

static uint32_t kind_of(tffi_job *job, const tffi_value *value) {
    return value->kind == TFFI_FLOAT && convert_serves_as_int(job, value) ? WHOLE : value->kind;
}

/* A list costs what its dearest item costs, so all that counts is which kinds it holds. */
static bool add_items(tffi_job *job, const tffi_value *list, uint64_t *pattern) {
    static const uint8_t bits[WHOLE + 1] = {
        [TFFI_NONE] = 1,    [TFFI_BOOL] = 2,   [TFFI_INT] = 4,       [TFFI_FLOAT] = 8,
        [TFFI_TENSOR] = 16, [TFFI_SLICE] = 32, [TFFI_ELLIPSIS] = 64, [WHOLE] = 128};
    bool fits = true;
    *pattern <<= 8;
    for (int64_t i = 0; fits && i < list->count; i++) {
        uint8_t bit = bits[kind_of(job, &list->items[i])];
        fits = bit && !list->items[i].name;
        *pattern |= bit;
    }
    return fits;
}

uint64_t choices_pattern(tffi_job *job, const tffi_value *args, int32_t count) {
    const uint32_t by_content = 1U << TFFI_STRING | 1U << TFFI_OBJECT | 1U << TFFI_DICT;
    uint64_t pattern = 1;
    int32_t spare_bytes = CHOICES_MAX_ARGUMENTS - count;
    for (const tffi_value *arg = args; arg < args + count; arg++) {
        pattern = pattern << 8 | RECEIVER * (arg->flags & TFFI_RECEIVER);
        if (UNLIKELY(arg->name))
            pattern |= NAMED;
        if (LIKELY(arg->kind == TFFI_TENSOR || arg->kind == TFFI_INT)) {
            pattern |= arg->kind;
            continue;
        }
        if (!values_is_plain(arg) && !values_is_plain_list(arg) && !values_check(job, arg))
            return 0;
        pattern |= kind_of(job, arg);
        if (arg->kind == TFFI_LIST ? !add_items(job, arg, &pattern) : by_content >> arg->kind & 1)
            spare_bytes = -1;
        spare_bytes -= arg->kind == TFFI_LIST;
    }
    return spare_bytes >= 0 ? pattern : 0;
}

static bool has_keywords(const choice *made, const tffi_value *args, int32_t count) {
    for (int32_t i = made->positional_count; UNLIKELY(i < count); i++)
        if (strcmp(args[i].name, made->keywords[i]) != 0)
            return false;
    return true;
}

const choice *choices_find(const tffi_op *op, uint64_t pattern, const tffi_value *args,
                           int32_t count) {
    const choice *made = atomic_load_explicit(&op->choices, memory_order_acquire);
    while (LIKELY(made) && UNLIKELY(made->pattern != pattern || !has_keywords(made, args, count)))
        made = made->next;
    return made;
}

static bool has_room(const tffi_op *op) {
    int count = 0;
    for (const choice *made = op->choices; made; made = made->next)
        count++;
    return count < MOST_FOR_AN_OP;
}

static bool can_have_route(const choice *made) {
    const overload *which = made->overload;
    return which->prepared.plan && !which->prepared.refuse && !which->resizes &&
           !made->converts_numbers;
}

const choice *choices_remember(tffi_job *job, const tffi_op *op, const choice *made,
                               const tffi_value *args, int32_t count, const overload *newest) {
    choice copy = *made;
    const schema *signature = &made->overload->schema;
    for (int32_t i = 0; i < signature->parameter_count; i++)
        if (made->sources[i] >= 0)
            copy.keywords[made->sources[i]] = signature->parameters[i].name;
    /* A keyword that isn't its parameter's name, as `input` for `self`, would never be found. */
    if (!has_keywords(&copy, args, count) || !has_room(op) || !prepare(job, made->overload))
        return NULL;
    lock_take(LOCK_REGISTRY);
    bool is_wanted = registry_newest() == newest && !choices_find(op, made->pattern, args, count);
    choice *kept = is_wanted ? registry_allocate(job, sizeof *kept) : NULL;
    if (kept) {
        *kept = copy;
        kept->route = can_have_route(kept) ? route_make(job, kept->overload, kept) : NULL;
        kept->next = op->choices;
        ((tffi_op *)op)->choices = kept;
    }
    lock_give(LOCK_REGISTRY);
    return kept;
}
