/* Loaders: where a store's tensors come from, and under which names. */
#include <fnmatch.h>
#include <inttypes.h>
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

/* ---- From a file or dict ------------------------------------------------------------------- */

typedef struct gathering {
    params_loader *loader;
    tffi_value rename, skip;
    tffi_value tensors; /* a dict with room for all */
} gathering;

static bool is_container(tffi_value value) {
    return value.kind == TFFI_DICT || value.kind == TFFI_LIST;
}

static int64_t count_tensors(tffi_value value) {
    int64_t count = value.kind == TFFI_TENSOR;
    for (int64_t i = 0; is_container(value) && i < value.count; i++)
        count += count_tensors(value.items[i]);
    return count;
}

static bool is_skipped(tffi_job *job, tffi_value globs, tffi_value key) {
    for (int64_t i = 0; i < globs.count; i++)
        if (fnmatch(params_join(job, tffi_string(""), globs.items[i]).text, key.text, 0) == 0)
            return true;
    return false;
}

static tffi_value renamed(tffi_job *job, tffi_value rename, tffi_value key) {
    if (rename.kind == TFFI_OBJECT) {
        tffi_value answer = job->api->invoke(job, rename, &key, 1);
        if (answer.kind != TFFI_STRING && answer.kind != TFFI_NONE)
            TFFI_FAIL(job, TFFI_ERROR_TYPE, "rename must return a string or None for '%s'",
                      key.text);
        return answer.kind == TFFI_STRING ? answer : key;
    }
    for (int64_t i = 0; is_container(rename) && i < inspect_count(rename); i++) {
        tffi_value rest;
        if (params_strip(key, inspect_key(rename, i), &rest))
            return params_join(job, inspect_item(rename, i), rest);
    }
    return key;
}

static void gather_tensor(tffi_job *job, gathering *all, tffi_value key, tffi_value tensor) {
    if (is_skipped(job, all->skip, key))
        return;
    tffi_value path = params_join(job, all->loader->prefix, renamed(job, all->rename, key));
    if (lookup_find(all->loader->positions, path) >= 0)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "two keys of the source are named '%s'", path.text);
    lookup_set(job, &all->loader->positions, path, inspect_count(all->tensors));
    inspect_put(&all->tensors, path, tensor);
}

/* Nested dicts give dotted keys, as a training checkpoint's {"model": {"weight": ...}} does. */
static void gather(tffi_job *job, gathering *all, tffi_value key, tffi_value value) {
    if (value.kind == TFFI_TENSOR)
        gather_tensor(job, all, key, value);
    bool has_keys = inspect_is_mapping(value);
    for (int64_t i = 0; is_container(value) && i < inspect_count(value) && !job->status; i++) {
        tffi_value part = has_keys ? inspect_key(value, i) : tffi_int(i);
        if (part.kind == TFFI_INT)
            part = job->api->format(job, "%" PRId64, part.integer);
        if (part.kind == TFFI_STRING)
            gather(job, all, params_join(job, key, part), inspect_item(value, i));
    }
}

static bool is_renaming(tffi_value rename) {
    if (!inspect_is_mapping(rename))
        return rename.kind == TFFI_NONE || rename.kind == TFFI_OBJECT;
    for (int64_t i = 0; i < inspect_count(rename); i++)
        if (inspect_key(rename, i).kind != TFFI_STRING ||
            inspect_item(rename, i).kind != TFFI_STRING)
            return false;
    return true;
}

static void take_tensors(tffi_job *job, gathering all, tffi_value source) {
    if (!is_renaming(all.rename))
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "rename must be a dict of strings, or a Function");
    if (source.kind == TFFI_STRING || source.kind == TFFI_BYTES)
        source = TFFI_CALL(job, "io::load", source);
    if (!inspect_is_mapping(source))
        TFFI_FAIL(job, TFFI_ERROR_TYPE,
                  "a loader's source must be a dict of tensors, a file that holds one, or a "
                  "Function");
    if (job->status)
        return;
    all.tensors = inspect_new_dict(job, count_tensors(source));
    gather(job, &all, tffi_string(""), source);
    all.loader->tensors = job->api->hold(job, all.tensors);
}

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
        take_tensors(job, (gathering){.loader = self, .rename = rename, .skip = skip}, source);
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

params_offer params_loader_ask(tffi_job *job, tffi_value chain, tffi_value path, tffi_value shape,
                               bool accept_fresh) {
    params_offer offer = {0};
    for (int64_t i = 0; i < chain.count && offer.tensor.kind == TFFI_NONE && !offer.fresh; i++) {
        const params_loader *self = job->api->object_get(job, chain.items[i], &loader_class);
        tffi_value rest;
        if (!self || !params_strip(path, self->prefix, &rest))
            continue;
        int64_t position = lookup_find(self->positions, path);
        if (position >= 0)
            offer.tensor = inspect_item(self->tensors, position);
        else if (self->function.kind != TFFI_NONE)
            offer.tensor = job->api->invoke(job, self->function, TFFI_ITEMS(rest, shape));
        else
            offer.fresh = accept_fresh && self->tensors.kind == TFFI_NONE;
    }
    if (offer.tensor.kind != TFFI_NONE && offer.tensor.kind != TFFI_TENSOR)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "a loader must return a tensor or None for '%s'",
                  path.text);
    return offer;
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

static const tffi_op_def loader_ops[] = {
    {"params::loader(Any source, *, str prefix=\"\", Any rename=None, str[] skip=[]) -> Loader",
     loader,
     .doc = "Serves the paths under `prefix` from a file, bytes, a dict, or source(path, shape). "
            "Keys that match a glob of `skip` are left out. `rename` maps leading parts of keys to "
            "new ones, or is a Function from key to key."},
    {"params::fresh(str prefix=\"\") -> Loader", fresh,
     .doc = "Serves the paths under `prefix` by running their initialisers."},
    {0}};
BUILTIN_OPS(loader_ops);
