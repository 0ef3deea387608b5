# Arrays in and out.

test_that("random arrays come back identical, and keep their indices", {
  set.seed(1)
  for (trial in 1:200) {
    mode <- sample(c("logical", "integer", "double", "complex"), 1)
    a <- random_array(random_shape(1:5, 0:5), mode)
    x <- as_tensor(a)
    order <- sample(length(dim(a)))
    expect_identical(list(as.array(x), as.array(x$permute(order))), list(a, aperm(a, order)))
    if (length(a) == 0) next
    index <- arrayInd(sample(length(a), 1), dim(a))
    for (i in index) x <- x$select(1, i)
    expect_identical(x$item(), a[index][[1]])
  }
})

test_that("each type has its dtype, and extreme values survive", {
  values <- list(
    float64 = c(NA, NaN, Inf, -0, .Machine$double.xmin, pi),
    int64 = c(-1L, 1L) * .Machine$integer.max, bool = c(TRUE, FALSE), complex128 = 1i
  )
  tensors <- lapply(values, as_tensor)
  expect_identical(unname(vapply(tensors, function(x) x$dtype, "")), names(values))
  expect_identical(lapply(tensors, as.vector), values)
  expect_identical(as.vector(as_tensor(as.raw(c(0, 255)))), c(0L, 255L))
  expect_identical(as.vector(as_tensor(1.5, "bfloat16")), 1.5)
})

test_that("as_tensor copies", {
  a <- c(1, 2)
  x <- as_tensor(a)
  as_tensor(x)$zero_()
  x$add_(1)
  expect_identical(list(a, as.vector(x)), list(c(1, 2), c(2, 3)))
})

test_that("values that a dtype can't hold are refused", {
  expect_error(as_tensor(c(1L, NA)), "NA", class = "torchffi_value_error")
  expect_error(as_tensor(NA), "NA", class = "torchffi_value_error")
  expect_error(as_tensor(as_tensor(c(1, 256)), "uint8"), "uint8", class = "torchffi_value_error")
  expect_error(as_tensor(as_tensor(NaN), "int64"), "int64", class = "torchffi_value_error")
  expect_error(as_tensor(NaN, "int64"), "int64", class = "torchffi_value_error")
  expect_error(as_tensor(256, "uint8"), "uint8", class = "torchffi_value_error")
  expect_error(as_tensor(2^63, "int64"), "int64", class = "torchffi_value_error")
  expect_error(as_tensor("1"), "character", class = "torchffi_type_error")
  expect_error(as_tensor(Sys.Date()), "Date", class = "torchffi_type_error")
  expect_error(as_tensor(1, "float33"), "float33", class = "torchffi_error")
})

test_that("int64 comes back exactly, or not at all", {
  skip_if_not_installed("bit64")
  expect_identical(as.vector(as_tensor(c(-2^31, 1), "int32")), c(-2^31, 1))
  expect_identical(as.vector(as_tensor(2^53, "int64")), 2^53)
  wide <- bit64::as.integer64(c("9007199254740993", "-9223372036854775807"))
  expect_identical(as.vector(as_tensor(wide)), wide)
  expect_identical((as_tensor(2^53, "int64") + 1)$item(), wide[1])
  expect_identical(as.vector(as_tensor(0:1) + wide), wide + 0:1)
  expect_error(as.array(as_tensor(-2^63, "int64")), "-2^63", fixed = TRUE)
  expect_error(as.array(as_tensor(2^63, "uint64")), "2^63", fixed = TRUE)
  expect_error(as_tensor(bit64::NA_integer64_), "NA")
  expect_error(as_tensor(data.frame(id = wide, score = 0.5)), "column 'id'")
  expect_error(as_tensor(data.frame(id = wide), "double"), "column 'id'")
})

test_that("a numeric data frame is a matrix, and another column is refused by name", {
  expect_identical(as.array(as_tensor(iris[1:4])), unname(as.matrix(iris[1:4])))
  expect_identical(as.array(as_tensor(data.frame(a = 1:2, b = 3:4))), matrix(1:4, 2))
  expect_error(as_tensor(iris), "Species", class = "torchffi_type_error")
  expect_error(as_tensor(data.frame(a = 1, flag = TRUE)), "flag")
  expect_error(as_tensor(data.frame(a = 1, b = 256), "uint8"), "column 'b'")
  expect_error(as_tensor(airquality[1:2]), "Ozone", class = "torchffi_value_error")
})

test_that("an NA of any type fits a floating dtype", {
  expect_identical(is.na(as.vector(as_tensor(c(1L, NA), "float32"))), c(FALSE, TRUE))
  expect_identical(as.vector(as_tensor(c(TRUE, NA), "float64")), c(1, NA))
  expect_identical(as.array(as_tensor(airquality)), unname(as.matrix(airquality)))
  x <- as_tensor(c(1, 2))
  expect_identical(is.na(as.vector(x + c(1L, NA))), c(FALSE, TRUE))
  x[1] <- NA
  expect_identical(as.vector(x), c(NA, 2))
})

test_that("R's own code can't read a tensor that autograd records", {
  x <- as_tensor(c(1, 3), requires_grad = TRUE)
  readers <- list(
    as.array, as.matrix, as.vector, as.numeric, as.integer, as.logical, as.complex, matrix,
    function(x) as_tensor(x, requires_grad = TRUE)
  )
  for (read in readers) expect_error(read(x * 2), "detach", class = "torchffi_usage_error")
  expect_identical(as.vector(x$detach()), c(1, 3))
  expect_identical(with_no_grad(as.vector(x)), c(1, 3))
  expect_identical(with_inference_mode(as.vector(x)), c(1, 3))
  expect_identical(x[2]$item(), 3)
  expect_identical(as.vector(is.na(x)), c(FALSE, FALSE))
  expect_output(print(x), "1., 3.", fixed = TRUE)
})
