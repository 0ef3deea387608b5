# What several test files use.

live_handles <- function() {
  gc()
  torch$drain()
  torch$live_handles()
}

# Some tests read files that the package does not carry. `make test` says where they are.
repository_file <- function(...) {
  root <- Sys.getenv("TORCHFFI_REPOSITORY")
  testthat::skip_if(root == "", "TORCHFFI_REPOSITORY is not set")
  file.path(root, ...)
}

# Runs code in a new R, expects a clean exit, and gives the code's value.
in_new_r <- function(code, address_space_mb = Inf) {
  script <- tempfile(fileext = ".R")
  answer <- tempfile()
  on.exit(unlink(c(script, answer)))
  program <- bquote({
    library(torchffi, warn.conflicts = FALSE)
    megabytes <- function(field) {
      line <- grep(field, readLines("/proc/self/status"), value = TRUE)
      as.numeric(gsub("\\D", "", line)) / 1024
    }
    saveRDS(.(substitute(code)), .(answer))
  })
  writeLines(deparse(program), script)
  cap <- if (is.finite(address_space_mb)) sprintf("ulimit -v %d &&", 1024 * address_space_mb)
  command <- paste(cap, "exec", shQuote(file.path(R.home("bin"), "Rscript")), shQuote(script))
  status <- system2("sh", c("-c", shQuote(command)), timeout = 300)
  testthat::expect_identical(status, 0L)
  readRDS(answer)
}

random_shape <- function(ranks = 1:4, sizes = 1:4) {
  sizes[sample.int(length(sizes), ranks[sample.int(length(ranks), 1)], replace = TRUE)]
}

random_values <- function(count, mode) {
  switch(mode,
    logical = runif(count) < 0.5,
    integer = sample(c(-9:-1, 1:9), count, replace = TRUE),
    double = rnorm(count),
    complex = complex(count, rnorm(count), rnorm(count))
  )
}

random_array <- function(shape, mode = sample(c("logical", "integer", "double"), 1)) {
  array(random_values(prod(shape), mode), shape)
}

# R draws no firm line between a vector and an array of one dimension, so neither does this.
same_array <- function(tensor, expected) {
  matrix_dim <- function(x) if (length(dim(x)) > 1) dim(x)
  got <- as.array(tensor)
  identical(matrix_dim(got), matrix_dim(expected)) && is.logical(got) == is.logical(expected) &&
    isTRUE(all.equal(as.vector(got), as.vector(expected), tolerance = 1e-12))
}

# Calls `fun` on arrays and on their tensors. Where R gives a complete answer, the tensors must give
# the same. Where it fails or gives NA, they must fail. Says whether there was an answer.
agrees_with_r <- function(fun, arrays, tensors) {
  expected <- tryCatch(suppressWarnings(do.call(fun, arrays)), error = function(error) NA)
  got <- tryCatch(suppressWarnings(do.call(fun, tensors)), torchffi_error = identity)
  complete <- !any(is.na(expected) & !is.nan(expected))
  agreed <- if (complete) is_tensor(got) && same_array(got, expected) else !is_tensor(got)
  if (!agreed) {
    answer <- if (is_tensor(got)) deparse1(as.array(got)) else conditionMessage(got)
    testthat::fail(paste(fun, "on", deparse1(arrays), "gave", answer))
  }
  complete
}
