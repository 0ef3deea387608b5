/* Hands the tables of built-in ops to the loader. */
#include "ops/ops.h"

/* Of two overloads that cost the same, the one in the earlier table wins. */
#define TABLES                                                                                     \
    TABLE(assignment_ops), TABLE(autograd_ops), TABLE(context_ops), TABLE(formula_ops),            \
        TABLE(function_ops), TABLE(extraction_ops), TABLE(activation_ops), TABLE(attention_ops),   \
        TABLE(dropout_ops), TABLE(embedding_ops), TABLE(interpolate_ops), TABLE(loss_ops),         \
        TABLE(normalization_ops), TABLE(pooling_ops), TABLE(product_ops), TABLE(vision_ops),       \
        TABLE(indexing_ops), TABLE(io_ops), TABLE(nested_ops), TABLE(clip_ops),                    \
        TABLE(optimizer_ops), TABLE(state_ops), TABLE(step_ops), TABLE(content_ops),               \
        TABLE(entry_ops), TABLE(loader_ops), TABLE(store_ops), TABLE(printing_ops),                \
        TABLE(torch_ops), TABLE(overload_ops), TABLE(method_ops), TABLE(variadic_ops),             \
        TABLE(sparse_ops)

#define TABLE(name) name[]
extern const tffi_op_def TABLES;
#undef TABLE

const tffi_api *ops_api;

const tffi_op_def *const *ops_start(const tffi_api *api) {
#define TABLE(name) name
    static const tffi_op_def *const tables[] = {TABLES, NULL};
    ops_api = api;
    return tables;
}
