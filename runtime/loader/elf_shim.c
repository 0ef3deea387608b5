/* Writes and opens an empty library that depends on the given ones.
 *
 * dlopen resolves a library's symbols among its own dependencies, or else in the global scope,
 * where a libpython or libtorch of ours would clash with the host's. What one library loads forms
 * a private scope. It is written here because the paths aren't known when the runtime is built. */
#include "loader/elf_shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_PATHS = 4, SEGMENTS = 3 };

typedef struct shim {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[SEGMENTS];
    ElfW(Dyn) dynamic[MOST_PATHS + 5];
    ElfW(Sym) null_symbol;
    char strings[1 + MOST_PATHS * PATH_MAX];
} shim;

/* The runtime's own header, which names the right machine, byte order and word size. */
static ElfW(Ehdr) own_header(void) {
    static const char here;
    Dl_info library;
    dladdr(&here, &library);
    return *(const ElfW(Ehdr) *)library.dli_fbase;
}

static void fill(shim *file, const char *const *paths) {
    file->header = own_header();
    file->header.e_type = ET_DYN;
    file->header.e_phoff = offsetof(shim, segments);
    file->header.e_phnum = SEGMENTS;
    file->header.e_entry = file->header.e_shoff = 0;
    file->header.e_shnum = file->header.e_shstrndx = 0;

    file->segments[0] = (ElfW(Phdr)){.p_type = PT_LOAD,
                                     .p_flags = PF_R | PF_W,
                                     .p_filesz = sizeof *file,
                                     .p_memsz = sizeof *file,
                                     .p_align = (size_t)sysconf(_SC_PAGESIZE)};
    file->segments[1] = (ElfW(Phdr)){.p_type = PT_DYNAMIC,
                                     .p_flags = PF_R | PF_W,
                                     .p_offset = offsetof(shim, dynamic),
                                     .p_vaddr = offsetof(shim, dynamic),
                                     .p_filesz = sizeof file->dynamic,
                                     .p_memsz = sizeof file->dynamic};
    /* Without this one, the loader would make every stack executable. */
    file->segments[2] = (ElfW(Phdr)){.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W};

    ElfW(Dyn) *entry = file->dynamic;
    *entry++ = (ElfW(Dyn)){DT_STRTAB, {offsetof(shim, strings)}};
    *entry++ = (ElfW(Dyn)){DT_STRSZ, {sizeof file->strings}};
    *entry++ = (ElfW(Dyn)){DT_SYMTAB, {offsetof(shim, null_symbol)}};
    *entry++ = (ElfW(Dyn)){DT_SYMENT, {sizeof file->null_symbol}};
    for (size_t i = 0; i < MOST_PATHS && paths[i]; i++) {
        size_t offset = 1 + i * PATH_MAX;
        memcpy(file->strings + offset, paths[i], strnlen(paths[i], PATH_MAX - 1));
        *entry++ = (ElfW(Dyn)){DT_NEEDED, {offset}};
    }
}

const char *shim_open(const char *const *paths) {
    shim file = {0};
    fill(&file, paths);
    int descriptor = memfd_create("torchffi-shim", MFD_CLOEXEC);
    if (descriptor < 0)
        return strerror(errno);
    char name[32];
    (void)snprintf(name, sizeof name, "/proc/self/fd/%d", descriptor);
    const char *error = NULL;
    if (write(descriptor, &file, sizeof file) != (ssize_t)sizeof file)
        error = "no memory for a temporary file";
    else if (!dlopen(name, RTLD_NOW | RTLD_LOCAL))
        error = dlerror();
    /* The loader knows libraries by name, so a loaded shim keeps its descriptor from reuse. */
    if (error)
        close(descriptor);
    return error;
}
