# The masks of base functions, where no tensor is involved and where a tensor is a list's item.

test_that("without a tensor, a mask gives what R gives", {
  m <- matrix(1:6, 2, dimnames = list(row = c("a", "b"), column = NULL))
  twice <- function(x, ...) 2 * x
  calls <- alist(
    c(), c(a = 1, b = c(d = 2)), c(list(1), 2), c(list(1, list(2)), recursive = TRUE), c(sum, 1),
    c(a = 1, use.names = FALSE), c(factor("a"), factor("b")), c(as.Date("2020-01-01"), NA),
    c(quote(f(x)), quote(y)), append(1:3, 0, 1), append(list(1), 2), append(NULL, NULL),
    unlist(list(a = list(b = 1), 2)), unlist(list(list(1), 2), FALSE), unlist(list(sum, 1)),
    drop(m[1, , drop = FALSE]), isTRUE(c(a = TRUE)), isFALSE(NA), sprintf("%s %d", "a", 1:2),
    ifelse(m > 2, m, 0), ifelse(TRUE, 1, stop()), ifelse(c(a = NA), stop(), stop()),
    ifelse(0:1, "a", "b"), outer(c(a = 1), 1:2), outer(1:2, 1:2, "twice"), 1:2 %o% 1:3,
    sapply(c("a", "b"), toupper), sapply(1:2, "twice"), sapply(list(), sum), sapply(1:2, seq_len),
    sapply(1:2, function(i) m, simplify = "array"), sapply(1:2, list), mapply(rep, 1:2, 2:1),
    mapply("twice", c(a = 1), MoreArgs = list(2)), replicate(2, m), simplify2array(list(1:2, 3:4)),
    apply(m, "row", range), apply(m, 2, "twice"), apply(m, 1, list), apply(m, 1, \(row) NULL),
    tapply(1:4, list(c(1, 1, 2, 2), c(1, 2, 1, 1)), sum), tapply(1:3, c(1, 2, 1)),
    tapply(1:3, c(1, 2, 1), range), Reduce("twice", 1:3, accumulate = TRUE), Reduce(c, list()),
    Reduce(`-`, 1:3, 0, right = TRUE, accumulate = TRUE), Vectorize(twice)(1:2), Vectorize(sum),
    marginSums(m, 1), margin.table(m), pmax(m, 3), pmin(c(a = 1, b = NA), 0, na.rm = TRUE),
    replace(list(1, 2), 1, NULL), ave(1:4, c(1, 1, 2, 2)), ave(1:3, FUN = cumsum),
    all.equal(1, 1.1), all.equal(list(NULL, a = 1), list(NULL, b = 2)), all.equal(1, 1.1, 0.5),
    match(c("b", "z"), letters[1:3], 0L), 1:3 %in% 2, I(m), noquote("a", right = TRUE),
    gettextf("%d", 1:2), encodeString("a", quote = "'"), fft(1:3, inverse = TRUE), mvfft(m),
    ARMAacf(0.5, lag.max = 2), Pair(1:2, 3:4), spec.taper(1:10, 0.2)
  )
  assign("c.local", function(...) "local")
  calls <- c(calls, quote(c(structure(1, class = "local"))))
  plain <- list2env(mget(c("m", "twice", "c.local")), parent = asNamespace("stats"))
  for (call in calls) expect_identical(eval(call), eval(call, plain), info = deparse1(call))
})

test_that("functions that would take a tensor for one item give the array's answer", {
  calls <- alist(
    ARMAacf(x[1] / 2, lag.max = 3), ARMAacf(ma = x[1:2]), Pair(x, y), spec.taper(x, 0.3),
    gettextf("%.2f", x), encodeString(x), noquote(x), fft(y, inverse = x[1] > 1), fft(x),
    mvfft(a, x[1] > 1), match(x, numeric()), x %in% NULL, match(0.17, x), all.equal(y, x),
    all.equal(list(1, list(y)), list(1, list(x * 0 + y)))
  )
  cases <- swept(calls)
  expect_setequal(cases$call, vapply(calls, deparse1, ""))
  expect_identical(silent_in(cases), character())
  expect_identical(unique(cases$outcome[!cases$recorded]), "right")
  expect_true(all.equal(array(1:2), as_tensor(1:2)))
})

test_that("I() and noquote() leave the class of their argument alone", {
  x <- as_tensor(c(1, 2), requires_grad = TRUE)
  expect_s3_class(I(x), "AsIs")
  expect_true(I(x)$requires_grad)
  expect_identical(with_no_grad(noquote(x)), noquote(c(1, 2)))
  expect_identical(class(x), "tffi_tensor")
})

test_that("beside a list, a tensor is one item", {
  x <- as_tensor(c(1, 2))
  expect_identical(c(list(1), a = x), list(1, a = x))
  expect_identical(c(x, list(1)), list(x, 1))
  expect_identical(append(list(1), x), list(1, x))
  expect_identical(unlist(list(list(x), list(x)), recursive = FALSE), list(x, x))
  expect_identical(sapply(1:2, function(i) list(x)), list(x, x))
})

test_that("a mask defers to a package that was attached before", {
  answer <- in_new_r({
    detach("package:torchffi")
    attach(list(drop = function(x) "theirs"), name = "other", warn.conflicts = FALSE)
    library(torchffi, warn.conflicts = FALSE)
    list(drop(1), dim(drop(torch$zeros(1, 3))))
  })
  expect_identical(answer, list("theirs", 3L))
})
