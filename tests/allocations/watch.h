/* Watches the allocations that libtorchffi.so makes, and leaves libtorch's alone. */
#ifndef WATCH_H
#define WATCH_H

#include <stdatomic.h>
#include <stdbool.h>

/* Counts from zero, and fails the `nth` allocation: none if it is 0. With `blocks_only`, only
 * calloc counts. libyaml never calls it, and makes a million other allocations at start-up. */
void watch_start(long nth, bool blocks_only);

/* Stops failing, and gives the number of allocations since watch_start. */
long watch_stop(void);

/* How many of the allocations that were counted have not been freed. */
long watch_outstanding(void);

#endif
