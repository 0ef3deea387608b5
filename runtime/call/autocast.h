/* Keeps autocast's cache of cast weights true, by emptying it when a weight may have changed. */
#ifndef AUTOCAST_H
#define AUTOCAST_H

#include "core/job.h"

/* Whether a write to this tensor, or to those in this list, could change a weight. */
bool autocast_may_hold_weight(const tffi_value *value);

#endif
