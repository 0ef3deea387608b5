/* Fuzzes the parser of the command's literals. */
#include "cli/literal.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int64_t handles = live_handles();
    char *text = as_text(data, size);
    tffi_value value, copy = tffi_none();
    int32_t status = literal_parse(text, &value);
    free(text);
    require(!status || (value.kind == TFFI_STRING && value.count), "an error has a message");
    require(tffi_value_copy(NULL, &value, &copy) == TFFI_OK, "the runtime accepts the value");
    tffi_release(&value);
    tffi_release(&copy);
    require(live_handles() == handles, "no handle is left behind");
    return 0;
}
