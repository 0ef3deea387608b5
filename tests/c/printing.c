/* torchffi::format, where PyTorch is no guide. tests/runtime compares the two elsewhere. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

SUITE(printing);

static const char *format(tffi_value tensor) { return CALL("torchffi::format", tensor).text; }

Test(printing, a_tensor_prints_with_what_its_elements_dont_show) {
    cr_assert_str_eq(format(FLOATS(1, -2.5)), "tensor([ 1.0000, -2.5000])");
    cr_assert_str_eq(format(DOUBLES(1, 20)), "tensor([ 1., 20.], dtype=torch.float64)");
    cr_assert_str_eq(format(CALL("arange", tffi_int(2000))),
                     "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])");
}

Test(printing, every_dtype_prints) {
    tffi_value dtypes = call("torchffi::dtypes", NULL, 0);
    for (int64_t i = 0; i < dtypes.count; i++) {
        tffi_value name = field(dtypes.items[i], "name");
        tffi_value bytes =
            CALL("zeros", tffi_int(32000), tffi_named("dtype", tffi_string("uint8")));
        tffi_value tensor = name.text[0] == 'q' ? CALL("_empty_affine_quantized", tffi_int(2000),
                                                       tffi_named("dtype", name))
                                                : CALL("view", bytes, name);
        cr_expect(strstr(format(tensor), "..."), "%s", name.text);
    }
}

Test(printing, a_tensor_whose_edges_are_too_many_shows_only_its_size) {
    tffi_value sizes[20];
    for (int i = 0; i < 20; i++)
        sizes[i] = tffi_int(6);
    cr_assert(strstr(format(CALL("expand", FLOATS(1), tffi_list(sizes, 20))), "tensor(..., size="));
}

/* The machine may have no locale with a decimal comma, so the test compiles one. */
Test(printing, a_decimal_comma_in_the_hosts_locale_changes_nothing) {
    FILE *source =
        popen("mkdir -p '" BUILD_FOLDER "/tests/locales' && cd '" BUILD_FOLDER "/tests/locales' && "
              "printf '<code_set_name> X\\nCHARMAP\\n<U002C> \\\\x2c\\nEND CHARMAP\\n' >map && "
              "localedef --quiet -c -f ./map ./comma",
              "w");
    fputs("LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n",
          source);
    pclose(source);
    setenv("LOCPATH", BUILD_FOLDER "/tests/locales", 1);
    cr_assert(setlocale(LC_NUMERIC, "comma"));
    cr_assert_str_eq(format(FLOATS(1.5)), "tensor([1.5000])");
    cr_assert_str_eq(localeconv()->decimal_point, ",");
}
