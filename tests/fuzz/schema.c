/* Fuzzes the schema parser. */
#include "schema.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = as_text(data, size);
    arena memory = {0};
    schema first, second;
    schema_error error;
    if (schema_parse(&memory, text, &first, &error)) {
        require(first.parameter_count <= SCHEMA_MAX_PARAMETERS, "parameters are within the limit");
        require(schema_parse(&memory, first.text, &second, &error), "a schema's text parses");
        require(schema_equal(&first, &second), "a schema equals itself");
        for (int32_t i = 0; i < first.result_count; i++)
            require(first.results[i].source < first.parameter_count, "a source is a parameter");
    } else {
        require(error.reason && error.offset <= strlen(text), "an error has a reason and a place");
    }
    arena_free(&memory);
    free(text);
    return 0;
}
