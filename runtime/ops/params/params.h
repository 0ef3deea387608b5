/* What the parameter store's files share. A path is a dotted name, such as "mlp.in_proj.weight". */
#ifndef PARAMS_H
#define PARAMS_H

#include <pthread.h>

#include "ops/inspect.h"
#include "ops/lookup.h"

/* ---- Paths --------------------------------------------------------------------------------- */

/* A prefix without a dot at its end: "mlp." is as good as "mlp". */
tffi_value params_trim(tffi_value prefix);

/* Joins two strings, either of which may be empty, into one of the job's. Empty on failure. */
tffi_value params_join(tffi_job *job, tffi_value prefix, tffi_value name);

/* If `prefix` is whole leading parts of `path`, sets `rest` to what follows them. */
bool params_strip(tffi_value path, tffi_value prefix, tffi_value *rest);

/* ---- Loaders ------------------------------------------------------------------------------- */

/* A loader never changes once made, so stores and threads may share it. All values are held. */
typedef struct params_loader {
    tffi_value prefix;
    tffi_value function; /* None unless the source is a Function */
    tffi_value tensors;  /* None unless it is a file or dict: then a dict by full path */
    lookup *positions;   /* of the pairs in `tensors` */
} params_loader;

/* Fills a loader that has its prefix with the tensors of a path, bytes or dict. */
void params_gather(tffi_job *job, params_loader *loader, tffi_value source, tffi_value rename,
                   tffi_value skip);

/* A list of Loader objects from what params::store was given. */
tffi_value params_loader_chain(tffi_job *job, tffi_value loaders);

/* The loaders' answer for a path: a tensor, permission to initialise one, or nothing. */
typedef struct params_answer {
    tffi_value tensor;
    bool fresh;
} params_answer;

params_answer params_loader_ask(tffi_job *job, tffi_value chain, tffi_value path, tffi_value shape,
                                bool accept_fresh);

/* The paths that a chain's files and dicts hold, as a list. */
tffi_value params_loader_paths(tffi_job *job, tffi_value chain);

/* ---- Initialisers -------------------------------------------------------------------------- */

/* Fails for an `init` that params_initialize wouldn't take. */
void params_check_initializer(tffi_job *job, tffi_value init, tffi_value scale);

void params_initialize(tffi_job *job, tffi_value tensor, tffi_value init, tffi_value scale);

/* ---- Stores -------------------------------------------------------------------------------- */

typedef struct params_entry {
    tffi_value path, tensor; /* held; the tensor is None for an absent optional entry */
    int64_t tied_to;         /* the entry that this one is tied to, or else its own position */
    bool is_parameter;       /* it is not a buffer, and its dtype can have a gradient */
    bool fresh;
} params_entry;

/* What a store and all of its children share. Values are held. */
typedef struct params_tree {
    pthread_mutex_t lock; /* recursive, since a callback may use the store */
    tffi_value loaders;   /* None once finished */
    tffi_value unused;    /* once finished, the loaders' paths that no module asked for */
    tffi_value dtype, device;
    params_entry *entries; /* in order of first request. A callback may move them. */
    int64_t count, capacity;
    lookup *positions;      /* of the entries, by path */
    lookup *loaded_modules; /* the parents of the entries that were loaded */
} params_tree;

/* The body of an op whose first argument is a Store. It runs with the tree locked, and with
 * autograd and inference mode off. Give one to params_run as the op's data. */
typedef struct params_method {
    tffi_value (*run)(tffi_job *job, params_tree *tree, tffi_value prefix, const tffi_value *args);
} params_method;

tffi_value params_run(tffi_job *job, const tffi_value *args);

#define PARAMS_METHOD(body)                                                                        \
    .kernel = params_run, .data = &(params_method) { body }

#endif
