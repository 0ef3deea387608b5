/* `torchffi declarations`: writes the part of Declarations.yaml that the runtime reads, for a
 * libtorch that comes without PyTorch's torchgen. */
#include <stdio.h>
#include <yaml.h>

#include "cli.h"

static int add_text(yaml_document_t *document, const char *text) {
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    *text ? YAML_ANY_SCALAR_STYLE
                                          : YAML_SINGLE_QUOTED_SCALAR_STYLE);
}

/* libyaml's node 0 is a failure to allocate one. */
static bool add_item(yaml_document_t *document, int sequence, int item) {
    return sequence && item && yaml_document_append_sequence_item(document, sequence, item);
}

static bool add_pair(yaml_document_t *document, int mapping, const char *name, int value) {
    int key = add_text(document, name);
    return key && value && yaml_document_append_mapping_pair(document, mapping, key, value);
}

static bool add_overload(yaml_document_t *document, int list, const tffi_value *overload) {
    int entry = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
    int variants = yaml_document_add_sequence(document, NULL, YAML_FLOW_SEQUENCE_STYLE);
    return add_item(document, list, entry) &&
           add_pair(document, entry, "schema_string",
                    add_text(document, cli_field(overload, "schema").text)) &&
           (!cli_field(overload, "method").integer ||
            add_item(document, variants, add_text(document, "Tensor"))) &&
           (!cli_field(overload, "function").integer ||
            add_item(document, variants, add_text(document, "namespace"))) &&
           add_pair(document, entry, "method_of", variants) &&
           add_pair(document, entry, "python_module",
                    add_text(document, cli_field(overload, "module").text));
}

/* Adds all of an op's overloads, in the order that breaks ties between them. */
static bool add_op(yaml_document_t *document, int list, tffi_value name) {
    tffi_value overloads;
    bool ok = cli_ask("torchffi::describe", name, &overloads);
    for (int64_t i = 0; ok && i < overloads.count; i++)
        if (cli_field(&overloads.items[i], "declared").integer)
            ok = add_overload(document, list, &overloads.items[i]) || cli_report("out of memory");
    tffi_release(&overloads);
    return ok;
}

/* Empties the document. */
static bool print_document(yaml_document_t *document) {
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        return cli_report("out of memory");
    yaml_emitter_set_output_file(&emitter, stdout);
    yaml_emitter_set_width(&emitter, -1);
    bool ok = (yaml_emitter_dump(&emitter, document) && yaml_emitter_close(&emitter)) ||
              cli_report("cannot write the declarations");
    yaml_emitter_delete(&emitter);
    return ok;
}

bool cli_declarations(const cli_request *request) {
    (void)request;
    const tffi_options options = {.size = sizeof options, .declarations = "dispatcher"};
    tffi_value names;
    if (!cli_check(tffi_start(&options, &names), &names) ||
        !cli_ask("torchffi::names", tffi_string("aten"), &names))
        return false;
    yaml_document_t document = {0};
    int list = yaml_document_initialize(&document, NULL, NULL, NULL, true, true)
                   ? yaml_document_add_sequence(&document, NULL, YAML_BLOCK_SEQUENCE_STYLE)
                   : 0;
    bool ok = list || cli_report("out of memory");
    for (int64_t i = 0; ok && i < names.count; i++)
        ok = add_op(&document, list, cli_field(&names.items[i], "name"));
    ok = ok && print_document(&document);
    yaml_document_delete(&document);
    tffi_release(&names);
    return ok;
}
