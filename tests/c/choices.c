/* A remembered choice of overload serves only the calls that would make the same choice. */
#include "support.h"

SUITE(choices);

/* The first round makes each choice, and the second recalls it with the others in memory. */
#define TWICE for (int round = 0; round < 2; round++)

static tffi_value square(void) {
    return CALL("view", FLOATS(1, 2, 3, 5), tffi_int(2), tffi_int(2));
}

Test(choices, keywords_of_the_same_kinds_are_told_apart) {
    tffi_value a = FLOATS(1, 2, 3), two = tffi_int(2), b = FLOATS(10, 10, 10);
    TWICE {
        ASSERT_ELEMENTS(CALL("clamp", a, tffi_named("min", two)), 2, 2, 3);
        ASSERT_ELEMENTS(CALL("clamp", a, tffi_named("max", two)), 1, 2, 2);
        FAILS(TFFI_ERROR_TYPE, "'most'", "clamp", a, tffi_named("most", two));
        ASSERT_ELEMENTS(CALL("sub", tffi_named("input", b), tffi_named("other", a)), 9, 8, 7);
        ASSERT_ELEMENTS(CALL("sub", tffi_named("other", b), tffi_named("self", a)), -9, -8, -7);
        ASSERT_ELEMENTS(CALL("sub", tffi_named("other", b), a), -9, -8, -7);
    }
}

Test(choices, a_receiver_is_told_from_a_first_argument) {
    tffi_value a = FLOATS(1, 2), b = FLOATS(10, 20), mask = CALL("gt", a, tffi_int(1)),
               receiver = a;
    receiver.flags = TFFI_RECEIVER;
    TWICE {
        ASSERT_ELEMENTS(CALL("where", mask, a, b), 10, 2);
        ASSERT_ELEMENTS(CALL("where", receiver, mask, b), 10, 2);
    }
}

Test(choices, lists_are_told_apart_by_what_they_hold) {
    tffi_value a = square(), four = tffi_int(4), one = tffi_int(1);
    TWICE {
        cr_assert_eq(describe(CALL("view", a, LIST(four))).rank, 1);
        cr_assert_eq(describe(CALL("view", a, LIST(four, one, one))).rank, 3);
        cr_assert_eq(describe(CALL("view", a, LIST(one, CALL("sum", LONGS(4))))).shape[1], 4);
        FAILS(TFFI_ERROR_TYPE, "must be SymInt[]", "view", a, LIST(four, tffi_float(1)));
        FAILS(TFFI_ERROR_TYPE, "must be SymInt[]", "view", a, LIST(one, LONGS(4, 4)));
        FAILS(TFFI_ERROR_USAGE, "null pointer", "view", a, tffi_list(NULL, 1));
    }
}

Test(choices, what_a_value_holds_is_looked_at_each_time) {
    tffi_value a = square();
    TWICE {
        cr_assert_eq(describe(CALL("to", a, tffi_string("float64"))).dtype, TFFI_FLOAT64);
        cr_assert_eq(describe(CALL("to", a, tffi_string("meta"))).dtype, TFFI_FLOAT32);
        cr_assert_eq(describe(CALL("sum", a, tffi_int(0), tffi_bool(1))).rank, 2);
        FAILS(TFFI_ERROR_USAGE, "0 or 1", "sum", a, tffi_int(0), tffi_tagged(TFFI_BOOL, 2));
        tffi_context_set(cx, TFFI_WHOLE_FLOATS, 1);
        ASSERT_ELEMENTS(CALL("sum", a, tffi_float(1)), 3, 8);
        FAILS(TFFI_ERROR_TYPE, "float 0.5", "sum", a, tffi_float(0.5));
        tffi_context_set(cx, TFFI_WHOLE_FLOATS, 0);
        FAILS(TFFI_ERROR_TYPE, "float 1", "sum", a, tffi_float(1));
    }
}

Test(choices, strings_are_told_apart_by_their_text) {
    tffi_value a = FLOATS(-7), two = FLOATS(2);
    char text[] = "floor";
    tffi_value mode = tffi_named("rounding_mode", tffi_string(text));
    TWICE {
        memcpy(text, "floor", sizeof text);
        ASSERT_ELEMENTS(CALL("div", a, two, mode), -4);
        memcpy(text, "trunc", sizeof text);
        ASSERT_ELEMENTS(CALL("div", a, two, mode), -3);
        cr_assert_eq(describe(CALL("to", a, tffi_span(TFFI_STRING, "int16", 5))).dtype, TFFI_INT16);
        cr_assert_eq(describe(CALL("to", a, tffi_span(TFFI_STRING, "int16", 3))).dtype, TFFI_INT32);
        FAILS(TFFI_ERROR_TYPE, "int17", "to", a, tffi_string("int17"));
        FAILS(TFFI_ERROR_TYPE, "to", "to", a, tffi_span(TFFI_STRING, NULL, 0));
    }
}

/* slice moves out of its step, which is a SymInt, and add only reads its Scalar. */
Test(choices, defaults_survive_the_calls_that_use_them) {
    tffi_value a = FLOATS(1, 2, 3);
    TWICE {
        ASSERT_ELEMENTS(CALL("slice", a, tffi_int(0), tffi_int(1)), 2, 3);
        ASSERT_ELEMENTS(CALL("add", a, a, tffi_named("alpha", tffi_int(2))), 3, 6, 9);
        ASSERT_ELEMENTS(CALL("add", a, a), 2, 4, 6);
        ASSERT_ELEMENTS(CALL("rot90", square()), 2, 5, 1, 3);
    }
}

Test(choices, calls_of_every_length_and_of_more_patterns_than_are_kept_work) {
    TWICE for (int count = 1; count <= 10; count++) {
        for (int whole = 0; whole < 1 << count && whole < 16; whole++) {
            tffi_value sizes[10];
            for (int i = 0; i < count; i++)
                sizes[i] = whole >> i & 1 ? tffi_float(2) : tffi_int(1);
            tffi_context_set(cx, TFFI_WHOLE_FLOATS, 1);
            tffi_array made = describe(call("ones", sizes, count));
            cr_assert_eq(made.rank, count);
            cr_assert_eq(made.element_count, 1 << __builtin_popcount((unsigned)whole));
        }
    }
}

Test(choices, a_cheaper_overload_wins_once_a_plugin_adds_it) {
    tffi_value a = square(), result;
    TWICE ASSERT_ELEMENTS(CALL("tile", a, tffi_int(1)), 1, 2, 3, 5);
    worked(tffi_plugin_load(cx, BUILD_FOLDER "/tests/plugins/features.so", &result), &result);
    ASSERT_ELEMENTS(CALL("tile", a, tffi_int(1)), 2, 5);
}
