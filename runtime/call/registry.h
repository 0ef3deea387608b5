/* Every op by name: those declared, those written in C, and those only the dispatcher has.
 *
 * Nothing is ever removed, and readers take no lock.
 */
#ifndef REGISTRY_H
#define REGISTRY_H

#include "core/job.h"
#include "declarations.h"

typedef struct overload overload;

/* A name: "add", with all its overloads, or "add.Tensor", with one. */
struct tffi_op {
    const char *name;
    overload *_Atomic first;
    bool single;
    const struct choice *_Atomic choices; /* see choices.h */
};

/* A flag of the runtime's own, in a tffi_op_def. */
enum { REGISTRY_FROM_PLUGIN = 1 << 30 };

typedef enum call_path { PATH_LIBFFI, PATH_BOXED, PATH_C, PATH_UNSUPPORTED } call_path;

/* If the arguments must not reach the kernel, replaces them or fails the job. */
typedef void (*refusal)(tffi_job *job, const schema *signature, tffi_value *matched);

typedef enum duration { DURATION_SHORT, DURATION_BY_SIZE, DURATION_LONG } duration;

/* What the libffi path must know of an overload, besides how to call it. */
typedef struct habits {
    duration duration;
    bridge_skip skip; /* what may be left out when no argument has autograd metadata */
    bool aliases;
    uint64_t sizing; /* a bit for each parameter whose numbers could be a result's sizes */
} habits;

/* What is learnt at an overload's first call: see prepare.h. */
typedef struct prepared {
    call_path path;
    bridge_operator dispatched;
    refusal refuse; /* see refusals.h */
    /* The rest is for the libffi path. */
    struct plan *plan;
    habits habits;
    overload *twin;            /* see numbers.h */
    const struct route *route; /* for the arguments as a kernel gets them */
} prepared;

struct overload {
    schema schema;
    overload *_Atomic next; /* of the same name, in the order that settles ties */

    /* For matching. */
    int32_t positional_count; /* the parameters before the `*` */
    int32_t least_arguments;  /* those with no default */
    int32_t least_keywords;   /* those of them after the `*` */
    int32_t self;             /* the position of `self`, or -1 */
    int32_t sizes;            /* that of an int list whose items may come one by one, or -1 */
    bool wraps_numbers;       /* a number may stand for a tensor */
    bool is_last_resort;      /* it yields to an overload that wraps its number */
    bool unsupported;         /* it takes the names of dimensions */

    bool mutates, aliases;
    bool resizes;           /* see shapes.h */
    bool repeatable;        /* a call that ran out of memory has changed nothing */
    const tffi_op_def *def; /* for an op written in C, or in the bridge */
    bool throws;            /* it is the bridge's */
    overload *factory;      /* this is that overload, with `requires_grad` after its parameters */

    atomic_bool is_prepared;
    prepared prepared;

    const struct roles *_Atomic roles; /* null until index base 1 needs them */

    /* For introspection. */
    bool declared, function, method;
    const char *module;
    tffi_op itself;
    overload *_Atomic next_registered;
};

/* If it works, the declarations must last as long as the process. */
bool registry_start(tffi_job *job, const declarations *declared);

/* Adds a table of C ops, which must last as long as the process: all of it, or none. */
bool registry_define(tffi_job *job, const tffi_op_def *defs);

/* Adds the ops that have entered the dispatcher since the last time. */
bool registry_sync(tffi_job *job);

/* Whether this overload, whose name may be "", has not been added. */
bool registry_lacks(const char *name, const char *overload_name);

/* Null if no op has this name yet. */
const tffi_op *registry_peek(const char *name);

/* Looks in the dispatcher too, and fails the job with a helpful message. */
const tffi_op *registry_find(tffi_job *job, const char *name);

/* All overloads follow through `next_registered`. */
overload *registry_first(void);
const overload *registry_newest(void);

static inline overload *registry_next(const tffi_op *op, const overload *current) {
    return op->single ? NULL : atomic_load_explicit(&current->next, memory_order_acquire);
}

/* A list of what `each` gives for the overloads of a name. */
tffi_value registry_map(tffi_job *job, const char *name,
                        tffi_value (*each)(tffi_job *, overload *));

/* "aten::add.Tensor", or "aten::sum" for a default overload. The job owns it. */
tffi_value registry_full_name(tffi_job *job, const overload *which);

/* Zeroed memory that lasts as long as the process. The caller holds LOCK_REGISTRY. */
void *registry_allocate(tffi_job *job, size_t size);

#endif
