/* A plugin with a sound op and one fault, which the environment variable FAULT picks at each load.
 * The faults that a library has before it starts are picked when it is compiled. */
#include <stdlib.h>
#include <torchffi_plugin.h>

static tffi_value seven(tffi_job *job, const tffi_value *args) {
    (void)job, (void)args;
    return tffi_int(7);
}

static const tffi_op_def sound[] = {{.schema = "faulty::seven() -> int", .kernel = seven}, {0}};

static const struct {
    const char *name;
    tffi_op_def ops[2];
    tffi_op_extras extras[2];
} faults[] = {
    {"twice", .ops = {{.schema = "faulty::seven() -> int", .kernel = seven}}},
    {"taken", .ops = {{.schema = "aten::relu(Tensor self) -> Tensor", .kernel = seven}}},
    {"schema", .ops = {{.schema = "faulty::broken(Tensor", .kernel = seven}}},
    {"kernel", .ops = {{.schema = "faulty::hollow() -> int"}}},
    {"absent", .extras = {{.name = "faulty::absent", .backward = seven}}},
    {"check", .extras = {{.name = "faulty::seven", .check = seven}}},
};

static void start(tffi_job *job) {
    const char *fault = getenv("FAULT");
    job->api->define(job, sound);
    for (size_t i = 0; fault && i < sizeof faults / sizeof *faults; i++)
        if (strcmp(fault, faults[i].name) == 0) {
            job->api->define(job, faults[i].ops);
            job->api->extend(job, faults[i].extras);
        }
    if (fault && strcmp(fault, "start") == 0)
        TFFI_FAIL(job, TFFI_ERROR_RUNTIME, "the licence server is on holiday");
    if (fault && strcmp(fault, "cycle") == 0)
        TFFI_CALL(job, "torchffi::load_plugin", tffi_string("faulty"));
}

#if defined(newer_abi)
const tffi_plugin tffi_plugin_entry = {TFFI_ABI_VERSION + 1, sizeof(tffi_api), start};
#elif defined(longer_table)
const tffi_plugin tffi_plugin_entry = {TFFI_ABI_VERSION, sizeof(tffi_api) + sizeof(void *), start};
#elif defined(no_entry)
const tffi_plugin misnamed_entry = {TFFI_ABI_VERSION, sizeof(tffi_api), start};
#else
TFFI_PLUGIN(start);
#endif

#if defined(missing_symbol)
void defined_nowhere(void);
__attribute__((constructor)) static void initialise(void) { defined_nowhere(); }
#elif defined(aborting)
__attribute__((constructor)) static void initialise(void) { abort(); }
#elif defined(exiting)
__attribute__((constructor)) static void initialise(void) { exit(0); }
#endif
