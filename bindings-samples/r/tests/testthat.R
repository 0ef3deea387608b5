library(torchffi)

if (requireNamespace("testthat", quietly = TRUE)) {
  library(testthat)
  test_check("torchffi")
} else {
  source(file.path("stand-in", "testthat.R"))
  run_tests("testthat", "torchffi")
}
