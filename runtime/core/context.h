/* Contexts and their scopes. */
#ifndef CONTEXT_H
#define CONTEXT_H

#include "core/runtime.h"

enum { CONTEXT_MAX_WARNINGS = 100 };

/* What a context hands down to its children. */
typedef struct settings {
    bridge_modes modes;
    bool grad; /* as it was set: inference mode overrides it in `modes` */
    bool one_based, whole_floats, boxed, queue_deleters;
    void *(*leave)(void);
    void (*resume)(void *);
    void (*collect)(int32_t full);
} settings;

/* The handles made in the open scopes, oldest first. A scope starts at a marker. */
typedef struct scopes {
    uint64_t *handles;
    uint32_t count, capacity, depth;
} scopes;

struct tffi_context {
    settings settings;
    /* The nearest context that a host sees: this one, unless it is a kernel's. */
    const tffi_context *host;
    /* The context with no parent, on which the warnings wait. */
    tffi_context *root;
    scopes scopes;
    uint64_t last_result; /* its handle, for the collector */
    tffi_value warnings;  /* None, or a list with room for CONTEXT_MAX_WARNINGS */
};

void context_init(tffi_context *cx);

/* A kernel's context: the parent's modes, and base 0. It needs no freeing. */
void context_init_for_kernel(tffi_context *cx, const tffi_context *parent);

/* A host callback's context: the parent's modes, and the host's other settings. */
void context_init_for_callback(tffi_context *cx, const tffi_context *parent);

void context_set_modes(tffi_context *cx, bridge_modes modes);

/* Closes the scopes and drops the warnings. */
void context_clear(tffi_context *cx);

void context_warn(const tffi_context *cx, const char *message);

/* Puts the handles anywhere in an owned value into the innermost scope. False if memory ran out. */
bool scopes_gather(scopes *open, const tffi_value *value);

#endif
