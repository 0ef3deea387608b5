/* A pattern is a leading 1, a byte for each argument, and after a list's a byte for its items. */
#include "call/choices.h"

#include "call/convert.h"
#include "call/prepare.h"
#include "call/route.h"
#include "core/values.h"

enum { MOST_FOR_AN_OP = 32, LONGEST_STRING = 24 };

typedef struct wording {
    const char *keyword;
    int64_t length;
    char text[LONGEST_STRING];
} wording;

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
    const uint32_t by_content = 1U << TFFI_OBJECT | 1U << TFFI_DICT;
    uint64_t pattern = 1;
    int32_t spare_bytes = CHOICES_MAX_ARGUMENTS - count;
    for (int32_t i = 0; i < count; i++) {
        const tffi_value *arg = &args[i];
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

static bool is_worded_alike(const choice *made, const tffi_value *args) {
    for (unsigned left = made->worded; UNLIKELY(left); left &= left - 1) {
        const tffi_value *arg = &args[__builtin_ctz(left)];
        const wording *known = &made->wordings[__builtin_ctz(left)];
        if ((arg->name && strcmp(arg->name, known->keyword) != 0) ||
            (arg->kind == TFFI_STRING && (arg->count != known->length ||
                                          memcmp(arg->text, known->text, (size_t)arg->count) != 0)))
            return false;
    }
    return true;
}

const choice *choices_find(const tffi_op *op, uint64_t pattern, const tffi_value *args) {
    const choice *made = atomic_load_explicit(&op->choices, memory_order_acquire);
    while (LIKELY(made) && UNLIKELY(made->pattern != pattern || !is_worded_alike(made, args)))
        made = made->next;
    return made;
}

/* ---- Remembering --------------------------------------------------------------------------- */

/* ATen's strings and the names of codes come from small sets. Paths and keys don't. */
static bool is_from_small_set(const overload *which, const schema_type *type,
                              const tffi_value *string) {
    return string->count > 0 && string->count <= LONGEST_STRING &&
           (which->declared || (type->kind != TYPE_STRING && type->kind != TYPE_ANY));
}

/* False if the wording isn't worth keeping, or would never be found: a keyword that isn't its
 * parameter's name, as `input` for `self`. */
static bool note_wording(choice *made, const tffi_value *args, wording *wordings) {
    const schema *signature = &made->overload->schema;
    made->wordings = wordings;
    made->worded = 0;
    for (int32_t i = 0; i < signature->parameter_count; i++) {
        int8_t source = made->sources[i];
        if (source < 0 || (!args[source].name && args[source].kind != TFFI_STRING))
            continue;
        made->worded |= (uint8_t)(1 << source);
        wordings[source] = (wording){signature->parameters[i].name, args[source].count};
        if (args[source].kind != TFFI_STRING)
            continue;
        if (!is_from_small_set(made->overload, &signature->parameters[i].type, &args[source]))
            return false;
        memcpy(wordings[source].text, args[source].text, (size_t)args[source].count);
    }
    return is_worded_alike(made, args);
}

static bool has_room(const tffi_op *op) {
    int count = 0;
    for (const choice *made = op->choices; made; made = made->next)
        count++;
    return count < MOST_FOR_AN_OP;
}

/* A route takes one argument at a time, so it can't serve what needs them all at once. */
static bool can_have_route(const choice *made) {
    const overload *which = made->overload;
    return which->prepared.plan && !which->prepared.refuse && !which->resizes &&
           !made->converts_numbers;
}

static const choice *keep(tffi_job *job, tffi_op *op, const choice *made, int32_t count) {
    size_t size = made->worded ? (size_t)count * sizeof(wording) : 0;
    choice *kept = registry_allocate(job, sizeof *kept + size);
    if (!kept)
        return NULL;
    *kept = *made;
    kept->wordings = memcpy(kept + 1, made->wordings, size);
    kept->route = can_have_route(kept) ? route_make(job, kept->overload, kept) : NULL;
    kept->next = op->choices;
    op->choices = kept;
    return kept;
}

const choice *choices_remember(tffi_job *job, const tffi_op *op, const choice *made,
                               const tffi_value *args, int32_t count, const overload *newest) {
    choice copy = *made;
    wording wordings[CHOICES_MAX_ARGUMENTS];
    if (!note_wording(&copy, args, wordings) || !has_room(op) || !prepare(job, made->overload))
        return NULL;
    lock_take(LOCK_REGISTRY);
    bool is_wanted = registry_newest() == newest && !choices_find(op, made->pattern, args);
    const choice *kept = is_wanted ? keep(job, (tffi_op *)op, &copy, count) : NULL;
    lock_give(LOCK_REGISTRY);
    return kept;
}
