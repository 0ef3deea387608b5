/* Keeps autocast's cache of cast weights true, by emptying it when a weight may have changed. */
#ifndef AUTOCAST_H
#define AUTOCAST_H

#include "call/registry.h"

/* After a call that isn't repeatable, and so may have written to a weight. */
void autocast_note_call(const overload *called, const tffi_value *matched);

#endif
