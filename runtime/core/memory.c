/* A meter for each device, and the rule that raises TFFI_COLLECT. Races between threads can only
 * move a collection a little. */
#include "core/memory.h"

#include <stdlib.h>

#include "codes.h"
#include "core/notices.h"

/* A collection is due when a device's bytes pass their lowest since the last one by half, or by
 * LEAST_GROWTH if that is more. It may wait for MOST_DELAY bytes beyond that. */
enum { LEAST_GROWTH = 192 << 20, MOST_DELAY = 128 << 20 };
enum { SETTLING_COLLECTIONS = 16, MOST_UNREPORTED = 64 << 10, METER_COUNT = 64 };

typedef struct meter {
    _Atomic int64_t live, low;
    /* What the last full collection left. It follows a fall only slowly: a loop that frees all
     * between its rounds would otherwise pay for a full collection in each. */
    _Atomic int64_t settled;
    _Atomic int64_t polled;        /* the part of `live` that a GPU's allocator reported */
    _Atomic int32_t polled_device; /* that GPU, or 0 */
} meter;

static meter meters[METER_COUNT]; /* main memory's, and then the other devices' by index */
static _Atomic uint64_t due;      /* a bit for each meter */
static atomic_bool awaits_full;
static _Thread_local int64_t unreported;

static meter *meter_of(int32_t device) {
    if (tffi_device_type(device) == TFFI_CPU)
        return meters;
    return meters + 1 + (uint32_t)codes_device_index(device) % (METER_COUNT - 1);
}

static int64_t allowed_growth(int64_t low) {
    return low / 2 > LEAST_GROWTH ? low / 2 : LEAST_GROWTH;
}

static int64_t excess(int64_t live, int64_t low) { return live - low - allowed_growth(low); }

static void set_due(const meter *changed, bool is_due) {
    uint64_t bit = UINT64_C(1) << (changed - meters);
    bool was_due = atomic_load_explicit(&due, memory_order_relaxed) & bit;
    if (is_due && !was_due)
        due |= bit;
    else if (was_due && !is_due)
        due &= ~bit;
    notices_set(TFFI_COLLECT, atomic_load_explicit(&due, memory_order_relaxed) != 0);
}

OUT_OF_LINE void memory_count(int32_t device, int64_t change) {
    meter *counter = meter_of(device);
    int64_t live = atomic_fetch_add_explicit(&counter->live, change, memory_order_relaxed) + change;
    int64_t low = atomic_load_explicit(&counter->low, memory_order_relaxed);
    if (live < low)
        atomic_store_explicit(&counter->low, live, memory_order_relaxed);
    set_due(counter, excess(live, low) > 0);
}

void memory_count_allocation(int64_t change) {
    int64_t total = unreported + change;
    bool reports = llabs(total) > MOST_UNREPORTED;
    unreported = reports ? 0 : total;
    if (UNLIKELY(reports))
        memory_count(TFFI_CPU, total);
}

OUT_OF_LINE void memory_poll(int32_t device) {
    meter *counter = meter_of(device);
    int64_t allocated = bridge.device_bytes(device);
    counter->polled_device = device;
    memory_count(device, allocated - atomic_exchange(&counter->polled, allocated));
}

static int64_t live_bytes_of(const meter *counter) {
    if (counter->polled_device)
        memory_poll(counter->polled_device);
    return counter->live;
}

int64_t memory_live_bytes(void) {
    int64_t total = unreported;
    for (const meter *counter = meters; counter < meters + METER_COUNT; counter++)
        total += live_bytes_of(counter);
    return total;
}

bool memory_is_overdue(void) {
    for (const meter *counter = meters; counter < meters + METER_COUNT; counter++)
        if (excess(counter->live, counter->low) > MOST_DELAY)
            return true;
    return false;
}

/* What survives young collections adds up, so it is measured from the last full one. */
static bool wants_full_collection(meter *counter, bool was_full) {
    int64_t live = live_bytes_of(counter), low = atomic_exchange(&counter->low, live);
    int64_t settled = was_full ? live : counter->settled;
    if (!was_full && settled > low)
        settled -= (settled - low) / SETTLING_COLLECTIONS;
    counter->settled = settled;
    set_due(counter, false);
    return live > settled + allowed_growth(settled) / 2;
}

bool memory_collected(void) {
    bool was_full = awaits_full, wants_full = false;
    for (meter *counter = meters; counter < meters + METER_COUNT; counter++)
        wants_full |= wants_full_collection(counter, was_full);
    awaits_full = wants_full;
    return wants_full;
}
