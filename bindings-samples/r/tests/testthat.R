library(torchffi)

if (requireNamespace("testthat", quietly = TRUE)) {
  library(testthat)
  # The sweep of R's own functions is slow, and has a run of its own: `make test-r-sweep`.
  test_check("torchffi", filter = "sweep", invert = TRUE)
} else {
  source(file.path("stand-in", "testthat.R"))
  run_tests("testthat", "torchffi")
}
