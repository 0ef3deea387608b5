# R's numeric functions on tensors, against the same on arrays.

cases <- swept(sweep_calls)
later_cases <- swept(later_calls)

test_that("no function is silently wrong, and most work", {
  expect_gte(length(unique(cases$name)), 280)
  expect_setequal(cases$call, vapply(sweep_calls, deparse1, ""))
  expect_identical(silent_in(cases), character())
  expect_identical(silent_in(later_cases), character())
  expect_gte(mean(cases$outcome == "right"), 0.6)
  expect_gte(mean(cases$outcome[cases$recorded] == "right"), 0.6)
})

test_that("the index base changes no outcome", {
  expect_identical(with_index_base(0, swept(sweep_calls)), cases)
  expect_identical(with_index_base(0, swept(later_calls)), later_cases)
})

test_that("no function but an assignment changes a parameter under no-grad", {
  calls <- c(sweep_calls, argument_calls)
  calls <- Filter(function(call) !endsWith(all.names(call)[1], "<-"), calls)
  changes <- function(call) {
    input <- sweep_inputs[[variable_of(call)]][[1]]
    parameter <- as_tensor(input, requires_grad = TRUE)
    with_no_grad(evaluated(call, parameter, beside(input)))
    !same_value(parameter, input)
  }
  expect_identical(Filter(changes, calls), list())
})

test_that("methods honour their other arguments, under either index base", {
  for (base in 0:1) {
    found <- with_index_base(base, swept(argument_calls))
    expect_setequal(found$call, vapply(argument_calls, deparse1, ""))
    expect_identical(unique(found$call[found$outcome != "right"]), character())
  }
})
