/* Every op by name: those declared, those written in C, and those only the dispatcher has.
 *
 * Nothing is ever removed, and readers take no lock.
 */
#ifndef REGISTRY_H
#define REGISTRY_H

#include "declarations.h"
#include "execute/instruction.h"

typedef struct overload overload;

/* A name: "add", with all its overloads, or "add.Tensor", with one. */
struct tffi_op {
    const char *name;
    overload *_Atomic first;
    bool single;
    const struct cache_entry *_Atomic cache; /* see cache.h */
};

struct overload {
    schema schema;
    overload *_Atomic next; /* of the same name, in the order that settles ties */

    /* For resolving. */
    int32_t positional_count; /* the parameters before the `*` */
    int32_t least_arguments;  /* those with no default */
    int32_t least_keywords;   /* those of them after the `*` */
    int32_t self;             /* the position of `self`, or -1 */
    int32_t sizes;            /* that of an int list whose items may come one by one, or -1 */
    bool unsupported;         /* it takes the names of dimensions */

    /* For lowering. */
    bool mutates, aliases;
    bool repeatable; /* a call that ran out of memory has changed nothing */
    bool from_plugin;
    const tffi_op_def *def; /* for an op written in C, or in the bridge */
    const char *symbol;     /* of its typed entry point in libtorch, or null */
    overload *factory;      /* this is that overload, with `requires_grad` after its parameters */

    /* Filled in when first needed: see prepare.h. */
    atomic_bool has_facts, is_prepared;
    uint32_t facts; /* see op_facts.h */
    callee callee;
    bridge_operator dispatched;
    overload *on_tensors;              /* see numbers.h */
    const struct roles *_Atomic roles; /* see index_base.h */

    /* For introspection. */
    bool declared, function, method;
    const char *module;
    tffi_op as_op;
    overload *_Atomic next_registered;
};

/* Adds the declared ops, two lists of tables that end with null, and the bridge's. If it works, the
 * declarations must last as long as the process. */
bool registry_start(tffi_job *job, const declarations *declared, const tffi_op_def *const *own,
                    const tffi_op_def *const *built_in);

/* Adds a plugin's table, which must last as long as the process: all of it, or none. */
bool registry_define(tffi_job *job, const tffi_op_def *defs);

/* Adds the ops that have entered the dispatcher since the last time. */
bool registry_sync(tffi_job *job);

/* Held throughout a library's load, outside the core's locks. It is recursive. registry_sync takes
 * it too, so a library's ops stay out of sight until they have their checks and formulas. */
void registry_lock_libraries(void);
void registry_unlock_libraries(void);

/* Whether this overload, whose name may be "", has not been added. */
bool registry_lacks(const char *name, const char *overload_name);

/* Null if no op has this name yet. */
const tffi_op *registry_peek(const char *name);

/* Looks in the dispatcher too, and fails the job with a helpful message. */
const tffi_op *registry_find(tffi_job *job, const char *name);

/* All overloads follow through `next_registered`. */
overload *registry_first(void);

/* Rises whenever a call might resolve or lower differently. */
uint32_t registry_version(void);

/* Drops the cached calls to all overloads of this schema's name. The caller holds LOCK_REGISTRY. */
void registry_forget_calls(const schema *schema);

static inline overload *registry_next(const tffi_op *op, const overload *current) {
    return op->single ? NULL : atomic_load_explicit(&current->next, memory_order_acquire);
}

/* The overload that runs: itself, unless it only adds `requires_grad` to a factory. */
static inline overload *registry_plain(overload *overload) {
    return overload->factory ? overload->factory : overload;
}

/* A list of what `each` gives for the overloads of a name. */
tffi_value registry_map(tffi_job *job, const char *name,
                        tffi_value (*each)(tffi_job *, overload *));

/* "aten::add.Tensor", or "aten::sum" for a default overload. The job owns it. */
tffi_value registry_full_name(tffi_job *job, const overload *overload);

/* Zeroed memory that lasts as long as the process. The caller holds LOCK_REGISTRY. */
void *registry_allocate(tffi_job *job, size_t size);

#endif
