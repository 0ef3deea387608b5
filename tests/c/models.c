/* TorchScript through the C ABI. The module's archive is put together here, so that this runs on
 * any libtorch, without Python. */
#include <malloc.h>

#include "support.h"

SUITE(models);

static const char code[] = "class Scale(Module):\n"
                           "  __parameters__ = []\n"
                           "  __buffers__ = []\n"
                           "  training : bool\n"
                           "  def forward(self: __torch__.Scale, xs: Dict[str, Tensor],\n"
                           "              by: float=2.) -> Tuple[Tensor, bool]:\n"
                           "    return (torch.mul(xs[\"x\"], by), self.training)\n"
                           "  def echo(self: __torch__.Scale, x: Tuple[Optional[int], List[int]]\n"
                           "           ) -> Tuple[Optional[int], List[int]]:\n"
                           "    return x\n";

/* Pickles of Scale with {"training": True}, and of an empty tuple. */
static const char state[] = "\x80\2c__torch__\nScale\n)\x81}(X\10\0\0\0training\x88ub.";
static const char constants[] = "\x80\2).";

#define RECORD(name, text) tffi_named(name, tffi_span(TFFI_BYTES, text, sizeof(text) - 1))

static char archive[4096];
static int64_t archive_size;

static int32_t append(tffi_context *inner, void *data, const tffi_value *args, int64_t count,
                      tffi_value *result) {
    (void)inner, (void)data, (void)count, (void)result;
    cr_assert_leq(archive_size + args[0].count, (int64_t)sizeof archive);
    if (args[0].count)
        memcpy(archive + archive_size, args[0].data, (size_t)args[0].count);
    archive_size += args[0].count;
    return TFFI_OK;
}

static tffi_value zip_of(tffi_value records) {
    tffi_value write;
    archive_size = 0;
    CALL("io::_zip_write", worked(tffi_function_new(cx, append, NULL, NULL, &write), &write),
         records);
    return tffi_span(TFFI_BYTES, archive, archive_size);
}

static tffi_value load_module(void) {
    return CALL("jit::load",
                zip_of(LIST(RECORD("data.pkl", state), RECORD("code/__torch__.py", code),
                            RECORD("constants.pkl", constants))));
}

Test(models, a_script_runs_and_keeps_its_mode_when_saved) {
    tffi_value module = load_module(), table = LIST(tffi_named("x", FLOATS(1, 2)));
    tffi_value answer = CALL("jit::call", module, LIST(table));
    ASSERT_ELEMENTS(answer.items[0], 2, 4);
    cr_assert(answer.flags & TFFI_TUPLE && answer.items[1].integer);

    CALL("jit::eval", module);
    tffi_value copy = CALL("jit::load", CALL("jit::save_bytes", module));
    answer = CALL("jit::call", copy, LIST(table), LIST(tffi_named("by", tffi_int(3))));
    ASSERT_ELEMENTS(answer.items[0], 3, 6);
    cr_assert_not(answer.items[1].integer);

    FAILS(TFFI_ERROR_TYPE, "by: expected float", "jit::call", module, LIST(table, table));
    FAILS(TFFI_ERROR_FORMAT, "the bytes given", "jit::load",
          tffi_span(TFFI_BYTES, archive, archive_size - 1));
}

Test(models, whole_floats_serve_as_ints_where_the_context_asks) {
    tffi_value module = load_module(), echo = tffi_named("method", tffi_string("echo"));
    tffi_value args = LIST(LIST(tffi_float(3), tffi_float(4)));
    FAILS(TFFI_ERROR_TYPE, "expected int", "jit::call", module, args, echo);
    tffi_context_set(cx, TFFI_WHOLE_FLOATS, 1);
    const tffi_value *pair = CALL("jit::call", module, args, echo).items;
    cr_assert(pair[0].kind == TFFI_INT && pair[0].integer == 3);
    cr_assert(pair[1].count == 1 && pair[1].items[0].integer == 4);
    FAILS(TFFI_ERROR_TYPE, "expected int", "jit::call", module,
          LIST(LIST(tffi_float(0.5), tffi_float(4))), echo);
}

/* The archive, with the last letter of a name changed wherever it stands. */
static tffi_value misspelt(tffi_value zip, const char *name) {
    size_t length = strlen(name);
    for (char *at; (at = memmem(archive, (size_t)archive_size, name, length));)
        at[length - 1] = '_';
    return zip;
}

static size_t heap_after_refusals(tffi_value zip, const char *mention, int count) {
    while (count-- > 0)
        FAILS(TFFI_ERROR_FORMAT, mention, "jit::load", zip);
    return mallinfo2().uordblks;
}

/* libtorch's reader would leak at least 160 bytes each time. */
static void assert_refused_without_a_leak(tffi_value zip, const char *mention) {
    size_t settled = heap_after_refusals(zip, mention, 10);
    cr_assert_lt(heap_after_refusals(zip, mention, 500), settled + 32768);
}

Test(models, an_archive_that_libtorch_would_not_open_takes_no_lasting_memory) {
    static const char empty[22] = "PK\5\6";
    assert_refused_without_a_leak(tffi_span(TFFI_BYTES, empty, sizeof empty), "no folder");
    tffi_value sound = LIST(RECORD("version", "3\n"));
    assert_refused_without_a_leak(misspelt(zip_of(sound), "archive/"), "no folder");
    assert_refused_without_a_leak(misspelt(zip_of(sound), "/version"), "no folder with a version");
    assert_refused_without_a_leak(zip_of(LIST(RECORD("version", "x"))), "not a positive number");
    assert_refused_without_a_leak(zip_of(LIST(RECORD("version", "0"))), "not a positive number");
    assert_refused_without_a_leak(zip_of(LIST(RECORD(".data/version", "999"))), "version 999");
}
