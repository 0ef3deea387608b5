# Files run in order of name, so this sees what all the others left.

test_that("no handle is alive at the end", {
  # A callback's variables are let go by one drain, and collected only after it.
  live_handles()
  expect_identical(live_handles(), 0L)
})
