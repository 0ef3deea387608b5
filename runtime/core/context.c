/* Contexts: their settings, their children and their waiting warnings. */
#include "core/context.h"

#include <stdlib.h>

#include "core/values.h"
#include "dtypes.h"

static const settings defaults = {.modes = {.grad = true, .autocast_cpu = -1, .autocast_cuda = -1},
                                  .grad = true};

void context_init(tffi_context *cx) {
    *cx = (tffi_context){.settings = defaults, .host = cx, .root = cx};
}

void context_init_for_kernel(tffi_context *cx, const tffi_context *parent) {
    *cx = (tffi_context){.settings = parent->settings, .host = parent->host, .root = parent->root};
    cx->settings.one_based = cx->settings.whole_floats = cx->settings.queue_deleters = false;
    cx->settings.collect = NULL;
}

void context_init_for_callback(tffi_context *cx, const tffi_context *parent) {
    *cx = (tffi_context){.settings = parent->host->settings, .host = cx, .root = parent->root};
    cx->settings.modes = parent->settings.modes;
    cx->settings.grad = parent->settings.grad;
}

void context_set_modes(tffi_context *cx, bridge_modes modes) {
    cx->settings.modes = modes;
    cx->settings.grad = modes.grad;
}

void context_clear(tffi_context *cx) {
    while (cx->scopes.depth > 0)
        tffi_scope_close(cx, NULL);
    free(cx->scopes.handles);
    cx->scopes = (scopes){0};
    tffi_release(&cx->warnings);
}

void context_warn(const tffi_context *cx, const char *message) {
    tffi_value *list = &cx->root->warnings;
    if (list->kind == TFFI_NONE) {
        if (!values_new_list(list, CONTEXT_MAX_WARNINGS))
            return;
        list->count = 0;
    }
    if (list->count < CONTEXT_MAX_WARNINGS &&
        values_new_text(&list->items[list->count], TFFI_STRING, message, strlen(message)))
        list->count++;
}

EXPORT tffi_context *tffi_context_new(void) {
    tffi_context *cx = malloc(sizeof *cx);
    if (cx)
        context_init(cx);
    return cx;
}

/* Autocast's casts last as long as the host's block does. A kernel or a callback that switches it
 * off for a moment leaves them. */
static void set_autocast(const tffi_context *cx, int8_t *autocast, int64_t value) {
    if (*autocast >= 0 && cx->root == cx && runtime_started)
        bridge.forget_casts();
    *autocast = (int8_t)value;
}

EXPORT void tffi_context_free(tffi_context *cx) {
    if (!cx)
        return;
    set_autocast(cx, &cx->settings.modes.autocast_cpu, -1);
    set_autocast(cx, &cx->settings.modes.autocast_cuda, -1);
    context_clear(cx);
    free(cx);
}

static bool *switch_of(settings *all, int32_t setting) {
    switch (setting) {
    case TFFI_INDEX_BASE:
        return &all->one_based;
    case TFFI_WHOLE_FLOATS:
        return &all->whole_floats;
    case TFFI_GRAD:
        return &all->grad;
    case TFFI_INFERENCE:
        return &all->modes.inference;
    case TFFI_BOXED:
        return &all->boxed;
    case TFFI_QUEUE_DELETERS:
        return &all->queue_deleters;
    default:
        return NULL;
    }
}

static int8_t *autocast_of(settings *all, int32_t setting) {
    return setting == TFFI_AUTOCAST_CPU    ? &all->modes.autocast_cpu
           : setting == TFFI_AUTOCAST_CUDA ? &all->modes.autocast_cuda
                                           : NULL;
}

EXPORT int32_t tffi_context_set(tffi_context *cx, int32_t setting, int64_t value) {
    if (!cx)
        return TFFI_ERROR_USAGE;
    settings *all = &cx->settings;
    bool *on = switch_of(all, setting);
    int8_t *autocast = autocast_of(all, setting);
    const tffi_dtype_info *type = dtypes_get(value);
    if (on && (value == 0 || value == 1))
        *on = value;
    else if (autocast && (value == -1 || (type && type->family == TFFI_FAMILY_FLOATING)))
        set_autocast(cx, autocast, value);
    else
        return TFFI_ERROR_USAGE;
    all->modes.grad = all->grad && !all->modes.inference;
    return TFFI_OK;
}

EXPORT int64_t tffi_context_get(const tffi_context *cx, int32_t setting) {
    settings all = cx ? cx->settings : defaults;
    const bool *on = switch_of(&all, setting);
    const int8_t *autocast = autocast_of(&all, setting);
    return on ? *on : autocast ? *autocast : INT64_MIN;
}

EXPORT int32_t tffi_context_set_lock(tffi_context *cx, void *(*leave)(void),
                                     void (*resume)(void *)) {
    if (!cx || !leave != !resume)
        return TFFI_ERROR_USAGE;
    cx->settings.leave = leave;
    cx->settings.resume = resume;
    return TFFI_OK;
}
