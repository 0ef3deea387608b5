# The conformance cases, which hold PyTorch's answers.

# jsonlite would round integers beyond 2^53, so they are read as text and become integer64.
read_cases <- function(path) {
  wide <- "(?<![0-9.])(-?[0-9]{16,})(?![0-9.e])"
  text <- gsub(wide, '{"wide": "\\1"}', readLines(path), perl = TRUE)
  jsonlite::parse_json(paste(text, collapse = "\n"))
}

value_of <- function(json) {
  if (!is.list(json)) return(json)
  if (!is.null(json[["wide"]])) return(bit64::as.integer64(json$wide))
  if (!is.null(json[["complex"]])) return(complex(1, json$complex[[1]], json$complex[[2]]))
  if (is.null(json[["shape"]])) return(lapply(json, value_of))
  items <- if (startsWith(json$dtype, "complex")) {
    lapply(json$data, function(pair) list(complex = pair))
  } else {
    json$data
  }
  as_tensor(do.call(c, lapply(items, value_of)) %||% double(), json$dtype)$reshape(json$shape)
}

expect_answer <- function(got, expected, why) {
  if (is_tensor(expected)) {
    testthat::expect_identical(c(got$dtype, dim(got)), c(expected$dtype, dim(expected)), info = why)
    got <- as.vector(got)
    expected <- as.vector(expected)
  }
  if (is.list(expected)) {
    testthat::expect_identical(length(got), length(expected), info = why)
    Map(expect_answer, got, expected, why)
  } else if (inherits(expected, "integer64") || is.integer(expected)) {
    testthat::expect_identical(got, expected, info = why)
  } else {
    testthat::expect_equal(got, expected, tolerance = 1e-5, info = why)
  }
}

# R spells an int as 2, so it has no way to say that 2.0 must be a float beside integers.
needs_true_float <- function(case) {
  given <- c(case$args, case$kwargs)
  whole <- vapply(given, function(x) is.double(x) && x == trunc(x), NA)
  tensors <- Filter(function(x) is.list(x) && !is.null(x[["dtype"]]), given)
  integral <- vapply(tensors, function(x) grepl("int|bool", x$dtype), NA)
  any(whole) && length(integral) > 0 && all(integral)
}

test_that("every case that R can express gives PyTorch's answer", {
  skip_if_not_installed("bit64")
  skip_if_not_installed("jsonlite")
  cases <- read_cases(repository_file("tests", "cases.json"))
  expressible <- Filter(Negate(needs_true_float), cases)
  expect_gt(length(expressible), 0.9 * length(cases))
  for (case in expressible) {
    arguments <- c(list(case$op), lapply(case$args, value_of), lapply(case$kwargs, value_of))
    run <- function() with_index_base(case$index_base %||% 0, do.call(call_op, arguments))
    if (is.null(case$error_mentions)) {
      expect_answer(suppressWarnings(run(), "torchffi_warning"), value_of(case$expect), case$why)
    } else {
      message <- conditionMessage(expect_error(run(), class = "torchffi_error", info = case$why))
      for (word in case$error_mentions) expect_match(message, word, fixed = TRUE, info = case$why)
    }
  }
})
