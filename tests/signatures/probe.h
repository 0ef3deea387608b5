/* A stand-in for every kernel of libtorch, which writes down what a call brings and takes away.
 *
 * Values are written as `Tensor:ELEMENTS`, `int:N`, `float:HEX`, `complex:HEX:HEX`, `bool:0`,
 * `str:TEXT`, `Device:NAME`, `Generator:SEED`, `Storage:BYTES`, `Stream:DEVICE`, `none` and
 * `[...]`, each with a space after it. ELEMENTS includes those before the storage offset.
 */
#ifndef PROBE_H
#define PROBE_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* While armed, this thread's calls into the dispatcher reach the probe, and no kernel. */
void probe_arm(bool armed);

/* Of the calls since it was armed: each op's name and arguments, and the results it was given. */
const char *probe_arguments(void);
const char *probe_results(void);

#ifdef __cplusplus
}
#endif
#endif
