/* Loads libraries together, so that each sees the others' symbols and the host sees none. */
#ifndef ELF_SHIM_H
#define ELF_SHIM_H

/* Opens all of a null-terminated list of at most 4 paths. Returns null, or else why it failed, in
 * text that lasts until the thread's next call to the dynamic loader. */
const char *shim_open(const char *const *paths);

#endif
