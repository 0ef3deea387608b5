/* Store objects. Each is a prefix into a tree that it shares with its parent and children. */
#include <stdlib.h>

#include "params.h"

static void tree_destroy(void *data) {
    params_tree *tree = data;
    for (int64_t i = 0; i < tree->count; i++) {
        tffi_release(&tree->entries[i].path);
        tffi_release(&tree->entries[i].tensor);
    }
    free(tree->entries);
    lookup_free(tree->positions);
    lookup_free(tree->loaded_modules);
    tffi_release(&tree->loaders);
    tffi_release(&tree->unused);
    pthread_mutex_destroy(&tree->lock);
    free(tree);
}

typedef struct store {
    tffi_value tree, prefix; /* held */
} store;

static void store_destroy(void *data) {
    store *self = data;
    tffi_release(&self->tree);
    tffi_release(&self->prefix);
    free(self);
}

static const tffi_class tree_class = {"ParameterTree", tree_destroy};
static const tffi_class store_class = {"Store", store_destroy};

static tffi_value store_new(tffi_job *job, tffi_value tree, tffi_value prefix) {
    store *self = malloc(sizeof *self);
    if (!self)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    *self = (store){job->api->hold(job, tree), job->api->hold(job, prefix)};
    return job->api->object_new(job, &store_class, self);
}

static tffi_value root(tffi_job *job, const tffi_value *args) {
    params_tree *tree = malloc(sizeof *tree);
    if (!tree)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    *tree = (params_tree){.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                          .loaders = job->api->hold(job, params_loader_chain(job, args[0])),
                          .dtype = args[1],
                          .device = args[2]};
    if (args[1].kind != TFFI_NONE &&
        !TFFI_CALL(job, "is_floating_point",
                   TFFI_CALL(job, "empty", tffi_int(0), tffi_named("dtype", args[1])))
             .integer)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "a store's dtype must be a floating one");
    return store_new(job, job->api->object_new(job, &tree_class, tree), tffi_string(""));
}

static tffi_value child(tffi_job *job, const tffi_value *args) {
    const store *parent = job->api->object_get(job, args[0], &store_class);
    return parent ? store_new(job, parent->tree, params_join(job, parent->prefix, args[1]))
                  : tffi_none();
}

tffi_value params_run(tffi_job *job, const tffi_value *args) {
    const params_method *method = job->data;
    const store *self = job->api->object_get(job, args[0], &store_class);
    params_tree *tree = self ? job->api->object_get(job, self->tree, &tree_class) : NULL;
    if (!tree)
        return tffi_none();
    job->api->set(job, TFFI_GRAD, 0);
    job->api->set(job, TFFI_INFERENCE, 0);
    pthread_mutex_lock(&tree->lock);
    tffi_value answer = method->run(job, tree, self->prefix, args);
    pthread_mutex_unlock(&tree->lock);
    return answer;
}

const tffi_op_def store_ops[] = {
    {"params::store(Any loaders=None, *, ScalarType? dtype=None, Device? device=None) -> Store",
     root,
     .doc = "An empty store that fills from a loader, or from the first of a list that has each "
            "path. A file, dict or Function serves as a loader, and None as params::fresh. "
            "Floating entries are cast to `dtype`."},
    {"params::child(Store store, str name) -> Store", child,
     .doc = "The same store, seen under a further prefix.", .flags = TFFI_OP_QUICK},
    {0}};
