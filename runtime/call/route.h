/* The way from one arrangement of arguments to the words that libffi passes.
 *
 * The defaults are written once, when the route is made. A call copies those words, and takes a
 * step for each argument that is left.
 */
#ifndef ROUTE_H
#define ROUTE_H

#include "call/choices.h"
#include "call/plan.h"

enum { ROUTE_USUAL_WORDS = 6 };

typedef struct step {
    cxx_type type;
    uint8_t word; /* the argument's first */
    uint8_t parameter;
    int8_t source; /* the argument that serves as it stands, or below 0 to ask the choice */
} step;

/* It holds copies, so that the usual call reads one place in memory. */
typedef struct route {
    overload *overload;
    const choice *choice;     /* null if the arguments come as a kernel gets them */
    const struct route *twin; /* see numbers.h */
    plan plan;
    habits habits;                      /* with `sizing` by argument, not by parameter */
    uint8_t returned[PLAN_MAX_RESULTS]; /* which argument a RESULT_ARGUMENT is */
    step *steps, *end;
    uint64_t words[]; /* at least ROUTE_USUAL_WORDS */
} route;

/* A route to a prepared overload that has a plan. It lasts as long as the process, and so must the
 * choice. Null if the job fails. The caller holds LOCK_REGISTRY. */
const route *route_make(tffi_job *job, overload *which, const choice *made);

#endif
