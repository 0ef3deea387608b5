/* The work done once for each overload, when a call first needs it. Start-up pays for none of it.
 */
#ifndef PREPARE_H
#define PREPARE_H

#include "call/registry.h"

/* For resolving: fills `facts`, and names the enums among the parameters. */
void prepare_facts(overload *overload);

/* For running: checks the schema against the dispatcher's, and fills `callee`. A failure isn't
 * remembered. */
bool prepare(tffi_job *job, overload *overload);

#endif
