/* A mangled name ends with the parameter types, which are what we want to learn, so dlsym can't
 * find an entry point. They are read from the library's dynamic string table instead. */
#include "loader/elf_symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "core/table.h"
#include "text.h"

#define OPS_PREFIX "_ZN2at4_ops"

static void *loaded;
static table symbols; /* by the NAME in at::_ops::NAME */
static arena memory;

static bool add_symbol(const char *symbol) {
    char *name;
    size_t length = strtoul(symbol + strlen(OPS_PREFIX), &name, 10);
    if (strnlen(name, length) < length || !text_starts(name + length, "4callE"))
        return true;
    const char *key = arena_text(&memory, name, length);
    if (!key || !table_reserve(&symbols, &memory, 1))
        return false;
    if (!table_find(&symbols, key))
        table_add(&symbols, key, (void *)symbol);
    return true;
}

void symbols_load(tffi_job *job, void *library) {
    struct link_map *map;
    if (loaded || dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return;
    const char *names = NULL;
    size_t size = 0;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB) /* glibc has relocated the address */
            memcpy((void *)&names, &entry->d_un.d_ptr, sizeof names);
        if (entry->d_tag == DT_STRSZ)
            size = entry->d_un.d_val;
    }
    for (size_t at = 0; names && at < size; at += strlen(names + at) + 1) {
        if (text_starts(names + at, OPS_PREFIX) && !add_symbol(names + at)) {
            job_out_of_memory(job);
            return;
        }
    }
    loaded = library;
}

int64_t symbols_count(void) { return (int64_t)symbols.count; }

const char *symbols_find(const char *name, const char *overload_name) {
    char key[256];
    if (!text_starts(name, "aten::"))
        return NULL;
    snprintf(key, sizeof key, "%s%s%s", name + strlen("aten::"), *overload_name ? "_" : "",
             overload_name);
    return table_find(&symbols, key);
}

/* ---- Declarations without the file --------------------------------------------------------- */

static bool has_entry_point(const char *name, const char *overload_name) {
    return symbols_find(name, overload_name) != NULL;
}

static void declare(tffi_job *job, const char *text) {
    declarations *declared = job->data;
    declaration *entry = arena_allocate(&declared->memory, sizeof *entry);
    schema_error error = {"out of memory"};
    if (!entry || !schema_parse(&declared->memory, text, &entry->schema, &error)) {
        job_fail(job, TFFI_ERROR_STARTUP, "can't read the schema %s: %s", text, error.reason);
        return;
    }
    /* The dispatcher doesn't know which ops PyTorch offers as methods, so all with a self are. */
    entry->function = true;
    entry->method = schema_find(&entry->schema, "self") >= 0;
    entry->module = "";
    entry->next = declared->first;
    declared->first = entry;
    declared->count++;
}

typedef struct placed {
    declaration *entry;
    uintptr_t address;
} placed;

/* Ties between overloads go to the first. libtorch compiles the entry points of one name in the
 * order of their declarations, so their addresses give that order back. */
static int compare_placed(const void *first, const void *second) {
    const placed *a = first, *b = second;
    int order = strcmp(a->entry->schema.name, b->entry->schema.name);
    return order ? order : (a->address > b->address) - (a->address < b->address);
}

void symbols_declare(tffi_job *job, declarations *declared) {
    void *data = job->data;
    job->data = declared;
    bridge.operator_each(job, has_entry_point, declare);
    job->data = data;
    placed *all = job_allocate(job, declared->count, sizeof *all);
    if (!all)
        return;
    size_t count = 0;
    for (declaration *entry = declared->first; entry; entry = entry->next) {
        entry->symbol = symbols_find(entry->schema.name, entry->schema.overload_name);
        all[count++] = (placed){entry, (uintptr_t)dlsym(loaded, entry->symbol)};
    }
    qsort(all, count, sizeof *all, compare_placed);
    for (declared->first = NULL; count-- > 0; declared->first = all[count].entry)
        all[count].entry->next = declared->first;
}
