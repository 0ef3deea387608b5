# The part of testthat that the tests use, in base R, for a version of R that has no build of it.

tally <- list2env(list(failures = character(), skipped = 0L, passed = 0L, test = ""))

fail <- function(message) {
  tally$failures <- c(tally$failures, paste0(tally$test, ": ", paste(message, collapse = "\n")))
}

expect <- function(is_met, info = NULL) {
  if (isTRUE(is_met)) {
    tally$passed <- tally$passed + 1L
  } else {
    fail(c(deparse1(sys.call(sys.parent())), if (is.character(is_met)) is_met, info))
  }
}

expect_identical <- function(object, expected, info = NULL) {
  expect(identical(object, expected), c(deparse(object, nlines = 20L), info))
}

expect_equal <- function(object, expected, tolerance = 1.5e-8, info = NULL) {
  expect(all.equal(expected, object, tolerance = tolerance), info)
}

expect_true <- function(object, info = NULL) expect(identical(as.vector(object), TRUE), info)
expect_false <- function(object, info = NULL) expect(identical(as.vector(object), FALSE), info)
expect_null <- function(object) expect(is.null(object))
expect_gt <- function(object, expected) expect(object > expected, object)
expect_gte <- function(object, expected) expect(object >= expected)
expect_lt <- function(object, expected) expect(object < expected, object)
expect_lte <- function(object, expected) expect(object <= expected)
expect_length <- function(object, n) expect(length(object) == n)
expect_s3_class <- function(object, class) expect(inherits(object, class))
expect_setequal <- function(object, expected) expect(setequal(object, expected))
expect_visible <- function(call) expect(withVisible(call)$visible)
expect_invisible <- function(call) expect(!withVisible(call)$visible)

expect_mapequal <- function(object, expected) {
  expect(all.equal(object[sort(names(object))], expected[sort(names(expected))]))
}

expect_match <- function(object, regexp, ..., info = NULL) {
  expect(length(object) > 0L && all(grepl(regexp, object, ...)), c(object, info))
}

expect_output <- function(object, regexp, ...) {
  expect(grepl(regexp, paste(utils::capture.output(invisible(object)), collapse = "\n"), ...))
}

is_wanted <- function(condition, regexp, class, ...) {
  inherits(condition, class) && (is.null(regexp) || grepl(regexp, conditionMessage(condition), ...))
}

expect_error <- function(object, regexp = NULL, class = "error", ..., info = NULL) {
  error <- tryCatch(list(object), error = identity)
  message <- if (inherits(error, "error")) conditionMessage(error)
  expect(is_wanted(error, regexp, class, ...), c(message, info))
  invisible(error)
}

expect_warning <- function(object, regexp = NULL, class = "warning", ...) {
  seen <- FALSE
  withCallingHandlers(object, warning = function(warning) {
    if (is_wanted(warning, regexp, class, ...)) {
      seen <<- TRUE
      invokeRestart("muffleWarning")
    }
  })
  expect(seen)
}

skip_if <- function(condition, message = "") {
  if (condition) stop(errorCondition(message, class = "skip"))
}

skip_if_not_installed <- function(package) skip_if(!requireNamespace(package, quietly = TRUE))

test_path <- function(...) file.path(...)

test_that <- function(name, code) {
  tally$test <- name
  tryCatch(
    eval(substitute(code), new.env(parent = parent.frame())),
    skip = function(skip) tally$skipped <- tally$skipped + 1L,
    error = function(error) fail(conditionMessage(error))
  )
}

# As in testthat, each file runs in its own folder and environment, and sees the package's inside.
run_tests <- function(folder, package) {
  helpers <- list2env(as.list(environment(run_tests)), parent = asNamespace(package))
  run_file <- function(path, variables) {
    eval(str2expression(gsub("testthat::", "", readLines(path), fixed = TRUE)), variables)
  }
  setwd(folder)
  Sys.unsetenv("R_TESTS") # a file of R CMD check, which new processes would look for here
  for (path in Sys.glob("helper-*.R")) run_file(path, helpers)
  for (path in Sys.glob("test-*.R")) run_file(path, new.env(parent = helpers))
  writeLines(tally$failures)
  failed <- length(tally$failures)
  cat(sprintf("[ FAIL %d | SKIP %d | PASS %d ]\n", failed, tally$skipped, tally$passed))
  quit(status = failed > 0L)
}
