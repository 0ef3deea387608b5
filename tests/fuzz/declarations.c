/* Fuzzes the reader of Declarations.yaml. */
#include "declarations.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *file = fmemopen((void *)data, size, "r");
    require(file != NULL, "the input opens");
    declarations read = {0};
    if (declarations_read(file, &read)) {
        int64_t count = 0;
        for (const declaration *next = read.first; next; next = next->next, count++)
            require(next->schema.name && next->module, "a declaration has a name and a module");
        require(count == read.count, "the count is right");
    } else {
        require(read.error[0] != '\0', "an error has a message");
    }
    arena_free(&read.memory);
    fclose(file);
    return 0;
}
