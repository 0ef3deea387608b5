/* The timing loop of the C and C++ benchmarks. */
#ifndef TIMING_H
#define TIMING_H

#include <stdio.h>
#include <time.h>

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

/* Doubles a batch until it takes 20 ms, and prints the best of 5 more, in ns a repetition. */
#define TIME(name, ...)                                                                            \
    do {                                                                                           \
        double best = 1e300;                                                                       \
        for (long size = 1, timed = -1; timed < 5;) {                                              \
            const double start = now();                                                            \
            for (long repetition = 0; repetition < size; repetition++) {                           \
                __VA_ARGS__;                                                                       \
            }                                                                                      \
            const double taken = now() - start;                                                    \
            if (timed < 0 && taken < 2e7)                                                          \
                size *= 2;                                                                         \
            else if (timed++ >= 0 && taken < best * (double)size)                                  \
                best = taken / (double)size;                                                       \
        }                                                                                          \
        printf("%s\t%.1f\n", name, best);                                                          \
    } while (0)

#endif
