/* Start-up on files that are missing, damaged, or saved in other ways. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

SUITE(startup);

static char folder[] = BUILD_FOLDER "/tests/d\xc3\xa9j\xc3\xa0 vu XXXXXX";

/* The folder of the bridge under test. */
static const char *beside_bridge(const char *name) {
    static char path[4096];
    const char *bridge = getenv("TORCHFFI_BRIDGE");
    bridge = bridge ? bridge : BUILD_FOLDER "/lib/torchffi/bridge.so";
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(bridge, '/') - bridge), bridge, name);
    return path;
}

static const char *scratch(const char *name) {
    static char path[4096];
    if (strstr(folder, "XXXXXX"))
        cr_assert(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void remove_scratch(void) {
    const char *names[] = {"Declarations.yaml", "bridge.so", "version.h", "libtorch_cpu.so", ""};
    for (int i = 0; i < 5; i++)
        remove(scratch(names[i]));
}

static const char *write_file(const char *name, const char *text) {
    FILE *file = fopen(scratch(name), "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    return scratch(name);
}

/* A copy of Declarations.yaml, cut before its `entries`th entry, with each line passed to `edit`.
 */
static const char *rewrite(int entries, void (*edit)(char *line, FILE *out)) {
    FILE *in = fopen(beside_bridge("Declarations.yaml"), "r"),
         *out = fopen(scratch("Declarations.yaml"), "w");
    cr_assert(in && out);
    char line[8192];
    while (fgets(line, sizeof line, in) && (*line != '-' || entries-- > 0))
        edit(line, out);
    fclose(in);
    fclose(out);
    return scratch("Declarations.yaml");
}

static void unchanged(char *line, FILE *out) { fputs(line, out); }

static void replace(char *line, FILE *out, const char *old, const char *new) {
    char *found = strstr(line, old);
    if (found)
        fprintf(out, "%.*s%s", (int)(found - line), line, new);
    fputs(found ? found + strlen(old) : line, out);
}

static void rename_an_op(char *line, FILE *out) { replace(line, out, "aten::mm(", "aten::mmm("); }

static void change_a_schema(char *line, FILE *out) {
    replace(line, out, "aten::mm(Tensor self, Tensor mat2", "aten::mm(Tensor self, int mat2");
}

static void as_windows_saves_it(char *line, FILE *out) {
    if (ftell(out) == 0)
        fputs("\xEF\xBB\xBF# edited\r\n---\r\n", out);
    replace(line, out, "\n", "\r\n");
}

static void start_fails(tffi_options options, const char *mention) {
    tffi_value result;
    options.size = sizeof options;
    failed(tffi_start(&options, &result), &result, TFFI_ERROR_STARTUP, mention);
}

static void start_works(const char *declarations) {
    tffi_value result;
    worked(tffi_start(&(tffi_options){sizeof(tffi_options), declarations}, &result), &result);
    ASSERT_ELEMENTS(CALL("add", FLOATS(1), FLOATS(2)), 3);
    remove_scratch();
}

Test(startup, bad_declarations_are_named_and_a_later_start_works) {
    start_fails((tffi_options){.declarations = scratch("absent.yaml")},
                "absent.yaml: No such file");
    start_fails((tffi_options){.declarations = scratch("")}, "Is a directory");
    start_fails((tffi_options){.declarations = rewrite(1000, unchanged)}, "cut short");
    start_fails((tffi_options){.declarations = rewrite(9999, rename_an_op)}, "has no aten::mmm");
    const char *texts[][2] = {
        {"", "expected a list"},
        {"- schema_string: aten::neg(Tensor self) -> Tensor\n",
         "line 1: the entry has no method_of"},
        {"- name: x\n  schema_string: aten::neg(Tensor se", "line 2: expected ',' or ')'"},
        {"- name: x\n# caf\xe9 au lait\n", "byte 17: invalid trailing UTF-8"},
        {"- name: 'x", "unexpected end of stream"},
        {"- a: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "more than 32 deep"},
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        start_fails((tffi_options){.declarations = write_file("Declarations.yaml", texts[i][0])},
                    texts[i][1]);
    start_works(NULL);
}

Test(startup, a_bom_crlf_comments_and_an_accented_path_change_nothing) {
    start_works(rewrite(9999, as_windows_saves_it));
    cr_assert_eq(call("torchffi::check_schemas", NULL, 0).count, 0);
}

Test(startup, a_schema_that_differs_is_refused_with_both_named) {
    start_works(rewrite(9999, change_a_schema));
    FAILS(TFFI_ERROR_STARTUP,
          "int mat2) -> Tensor\nbut libtorch has\n    aten::mm(Tensor self, Tensor mat2)", "mm",
          FLOATS(1), tffi_int(1));
    cr_assert_eq(call("torchffi::check_schemas", NULL, 0).count, 1);
}

Test(startup, the_dispatcher_can_stand_in_for_the_file) { start_works("dispatcher"); }

Test(startup, a_libtorch_or_bridge_that_will_not_load_is_named_and_a_later_start_works) {
    start_fails((tffi_options){.libtorch = scratch("")}, "libtorch won't load");
    write_file("libtorch_cpu.so",
               "This text is long enough to hold the header of an ELF file, but has none.");
    start_fails((tffi_options){.libtorch = scratch("")}, "invalid ELF header");
    start_fails((tffi_options){.bridge = scratch("bridge.so")}, "bridge.so: No such file");
    write_file("bridge.so", "");
    tffi_options options = {.libtorch = beside_bridge("libtorch")};
    write_file("version.h", "#define TORCH_VERSION_MAJOR 1\n#define TORCH_VERSION_MINOR 9\n#define "
                            "TORCH_VERSION_PATCH 0\n");
    options.bridge = scratch("bridge.so");
    start_fails(options, "was built for libtorch 1.9.0, but this is libtorch 2.");
    start_fails(options, "make bridge");
    remove(scratch("version.h"));
    options.bridge = scratch("bridge.so");
    start_fails(options, "bridge.so won't load");
    start_works(NULL);
}
