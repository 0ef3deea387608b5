/* Loaders: where a store's tensors come from. */
#include <stdlib.h>

#include "params.h"

static void loader_destroy(void *data) {
    params_loader *self = data;
    tffi_release(&self->prefix);
    tffi_release(&self->function);
    tffi_release(&self->tensors);
    lookup_free(self->positions);
    free(self);
}

static const tffi_class loader_class = {"Loader", loader_destroy};

/* ---- Making loaders ------------------------------------------------------------------------ */

static bool is_of_class(tffi_job *job, tffi_value value, const char *name) {
    /* Only the runtime's own values carry a label that can be trusted. */
    tffi_value own = value.kind == TFFI_OBJECT ? job->api->copy(job, value) : tffi_none();
    return own.kind == TFFI_OBJECT && strcmp(own.label, name) == 0;
}

/* A source of None makes a loader of fresh tensors. */
static tffi_value loader_new(tffi_job *job, tffi_value source, tffi_value prefix, tffi_value rename,
                             tffi_value skip) {
    params_loader *self = calloc(1, sizeof *self);
    if (!self)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    self->prefix = job->api->hold(job, prefix);
    if (is_of_class(job, source, "Function"))
        self->function = job->api->hold(job, source);
    else if (source.kind != TFFI_NONE)
        params_gather(job, self, source, rename, skip);
    if (self->tensors.kind == TFFI_NONE && (rename.kind != TFFI_NONE || skip.count > 0))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "rename and skip need a file or dict, which has keys");
    return job->api->object_new(job, &loader_class, self);
}

static tffi_value loader(tffi_job *job, const tffi_value *args) {
    if (args[0].kind == TFFI_NONE)
        return TFFI_FAIL(job, TFFI_ERROR_TYPE, "the source is None: params::fresh initialises");
    return loader_new(job, args[0], args[1], args[2], args[3]);
}

static tffi_value fresh(tffi_job *job, const tffi_value *args) {
    return loader_new(job, tffi_none(), args[0], tffi_none(), tffi_list(NULL, 0));
}

tffi_value params_loader_chain(tffi_job *job, tffi_value loaders) {
    bool is_chain = loaders.kind == TFFI_LIST && !inspect_is_mapping(loaders);
    tffi_value chain = inspect_new_list(job, is_chain ? loaders.count : 1);
    for (int64_t i = 0; i < chain.count; i++) {
        tffi_value link = is_chain ? inspect_item(loaders, i) : loaders;
        chain.items[i] =
            is_of_class(job, link, loader_class.name)
                ? link
                : loader_new(job, link, tffi_string(""), tffi_none(), tffi_list(NULL, 0));
    }
    return chain;
}

/* ---- Using them ---------------------------------------------------------------------------- */

params_answer params_loader_ask(tffi_job *job, tffi_value chain, tffi_value path, tffi_value shape,
                                bool accept_fresh) {
    params_answer answer = {0};
    for (int64_t i = 0; i < chain.count && answer.tensor.kind == TFFI_NONE && !answer.fresh; i++) {
        const params_loader *self = job->api->object_get(job, chain.items[i], &loader_class);
        tffi_value rest;
        if (!self || !params_strip(path, self->prefix, &rest))
            continue;
        int64_t position = lookup_find(self->positions, path);
        if (position >= 0)
            answer.tensor = inspect_item(self->tensors, position);
        else if (self->function.kind != TFFI_NONE)
            answer.tensor = job->api->invoke(job, self->function, TFFI_ITEMS(rest, shape));
        else
            answer.fresh = accept_fresh && self->tensors.kind == TFFI_NONE;
    }
    if (answer.tensor.kind != TFFI_NONE && answer.tensor.kind != TFFI_TENSOR)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "a loader must return a tensor or None for '%s'",
                  path.text);
    return answer;
}

tffi_value params_loader_paths(tffi_job *job, tffi_value chain) {
    tffi_value dicts = inspect_new_list(job, chain.count);
    int64_t total = 0;
    for (int64_t i = 0; i < dicts.count; i++) {
        const params_loader *self = job->api->object_get(job, chain.items[i], &loader_class);
        dicts.items[i] = self ? self->tensors : tffi_none();
        total += inspect_count(dicts.items[i]);
    }
    tffi_value paths = inspect_new_list(job, total);
    for (int64_t i = 0, next = 0; i < dicts.count && !job->status; i++)
        for (int64_t j = 0; j < inspect_count(dicts.items[i]); j++)
            paths.items[next++] = inspect_key(dicts.items[i], j);
    return paths;
}

const tffi_op_def loader_ops[] = {
    {"params::loader(Any source, *, str prefix=\"\", Any rename=None, str[] skip=[]) -> Loader",
     loader,
     .doc = "Serves the paths under `prefix` from a file, bytes, a dict, or source(path, shape). "
            "Keys that match a glob of `skip` are left out. `rename` maps leading parts of keys to "
            "new ones, or is a Function from key to key."},
    {"params::fresh(str prefix=\"\") -> Loader", fresh,
     .doc = "Serves the paths under `prefix` by running their initialisers."},
    {0}};
