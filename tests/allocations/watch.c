/* Replaces glibc's allocation functions, and tells the runtime's calls by their return address. */
#include "watch.h"

#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *data, size_t size) __asm__("__libc_realloc");
void real_free(void *data) __asm__("__libc_free");

enum { MAX_TRACKED = 1024 };

static uintptr_t code_start, code_end;
static atomic_bool watching, only_calloc;
static atomic_long seen, doomed;
static void *_Atomic tracked[MAX_TRACKED];
static atomic_int tracked_end;

static int find_code(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int i = 0; strstr(library->dlpi_name, "libtorchffi.so") && i < library->dlpi_phnum; i++) {
        if (library->dlpi_phdr[i].p_flags & PF_X) {
            code_start = library->dlpi_addr + library->dlpi_phdr[i].p_vaddr;
            code_end = code_start + library->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

void watch_start(long nth, bool blocks_only) {
    dl_iterate_phdr(find_code, NULL);
    seen = 0;
    doomed = nth;
    only_calloc = blocks_only;
    watching = true;
}

long watch_stop(void) {
    watching = false;
    return seen;
}

long watch_outstanding(void) {
    long count = 0;
    for (int i = 0; i < tracked_end; i++)
        count += tracked[i] != NULL;
    return count;
}

static bool is_counted(const void *caller, bool is_calloc) {
    return watching && (is_calloc || !only_calloc) && (uintptr_t)caller >= code_start &&
           (uintptr_t)caller < code_end;
}

/* Replaces `old` among the tracked. Null stands for a free place. */
static void *track(const void *old, void *fresh) {
    int i = 0;
    while (i < tracked_end && tracked[i] != old)
        i++;
    if (i == tracked_end && !old && tracked_end++ == MAX_TRACKED)
        abort();
    if (i < tracked_end)
        tracked[i] = fresh;
    return fresh;
}

#define WATCHED(is_calloc, allocation)                                                             \
    (!is_counted(__builtin_return_address(0), is_calloc) ? (allocation)                            \
     : ++seen == doomed                                  ? NULL                                    \
                                                         : track(NULL, allocation))

void *malloc(size_t size) { return WATCHED(false, real_malloc(size)); }

void *calloc(size_t count, size_t size) { return WATCHED(true, real_calloc(count, size)); }

void *realloc(void *data, size_t size) {
    const uintptr_t old = (uintptr_t)data;
    void *moved = WATCHED(false, real_realloc(data, size));
    if (moved && old)
        track((void *)old, NULL);
    return moved;
}

void free(void *data) {
    if (data)
        track(data, NULL);
    real_free(data);
}

char *strdup(const char *text) {
    char *copy = WATCHED(false, real_malloc(strlen(text) + 1));
    return copy ? strcpy(copy, text) : NULL;
}

int vasprintf(char **text, const char *format, va_list values) {
    va_list again;
    va_copy(again, values);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    *text = WATCHED(false, real_malloc(size));
    return *text ? vsnprintf(*text, size, format, values) : -1;
}
