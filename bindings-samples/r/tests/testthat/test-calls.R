# Ops as functions and methods, their results, help, errors and warnings.

test_that("an op is the same by name, as a function and as a method", {
  m <- matrix(c(1, 5, 7, 2, 0, 3), 2)
  x <- as_tensor(m)
  expect_equal(as.vector(call_op("sum", x, 1)), colSums(m))
  expect_equal(as.vector(torch$sum(x, dim = 2)), rowSums(m))
  expect_equal(as.array(x$sum(1, keepdim = TRUE)), t(colSums(m)))
  expect_equal(as.array(torch$add(x, m, alpha = 2)), 3 * m)
  expect_equal(as.array(x$where(x > 2, 0)), ifelse(m > 2, m, 0))
  expect_identical(dim(call_op("eye", n = 2)), c(2L, 2L))
})

test_that("results are R's own values, named where the schema names them", {
  x <- as_tensor(c(3, 9, 4))
  expect_identical(lapply(x$max(1), as.array), list(values = 9, indices = 2L))
  expect_identical(torch$zeros(2, 3)$size(), c(2L, 3L))
  expect_identical(torch$result_type(x, 1i), "complex128")
  expect_identical(as_tensor(2i)$item(), 2i)
  expect_invisible(torch$manual_seed(1))
})

test_that("a result shows unless it is NULL, whatever its arguments did", {
  x <- as_tensor(1, requires_grad = TRUE)
  expect_visible(torch$neg(invisible(x)))
  expect_visible(x$add(invisible(1)))
  expect_visible(call_op("neg", invisible(x)))
  expect_visible(x$grad)
  expect_invisible(torch$backward(sum(x)))
})

test_that("arguments are run once and in order, however they are passed", {
  x <- as_tensor(c(1, 2))
  runs <- character()
  noted <- function(name, value) {
    runs <<- c(runs, name)
    value
  }
  forwarded <- function(...) torch$add_(...)
  expect_identical(forwarded(noted("x", x), noted("y", x * 2), alpha = noted("alpha", 2)), x)
  expect_identical(runs, c("x", "y", "alpha"))
  expect_identical(as.vector(do.call(torch$add, list(x, x, alpha = 2))), c(15, 30))
  expect_identical(lapply(list(x, -x), torch$sum)[[2]]$item(), -15)
  expect_error(do.call(torch$sum, list(x, substitute())), "missing|empty")
})

test_that("a method that is kept stays bound to its own tensor", {
  sums <- lapply(1:3, function(i) as_tensor(c(i, i))$sum)
  gc()
  expect_identical(vapply(sums, function(method) method()$item(), 0L), c(2L, 4L, 6L))
})

test_that("a tensor has fields", {
  x <- as_tensor(matrix(1, 2, 3), "float", requires_grad = TRUE)
  expect_identical(
    list(x$shape, x$ndim, x$dtype, x$device, x$layout, x$requires_grad, x$grad),
    list(c(2L, 3L), 2L, "float32", "cpu", "strided", TRUE, NULL)
  )
  expect_identical(x$to("meta")$device, "meta")
  expect_error(x$summ, "summ", class = "torchffi_unknown_op_error")
  expect_error(x$conv2d, "torch$conv2d", fixed = TRUE)
  expect_error(x$dtype <- "int64", "dtype", class = "torchffi_usage_error")
})

test_that("a misspelt op, method or field is an error that suggests the right one", {
  x <- as_tensor(1, requires_grad = TRUE)
  expect_error(torch$softmx(x), "mean softmax?", fixed = TRUE, class = "torchffi_unknown_op_error")
  expect_error(torch$optim$adamm, "torch$optim has no op 'adamm': did you mean adam", fixed = TRUE)
  expect_error(torch$optm$adam, "mean optim")
  expect_error(x$shap, "shape")
  expect_error(x$bakward(), "mean backward")
  expect_error(torch$optim$sgd(list(x))$zerograd(), "mean zero_grad")
  expect_error(torch$qqqqqqqq, "no op 'qqqqqqqq'$")
  expect_null(torch[["softmx"]])
  expect_true("softmax" %in% utils::.DollarNames(torch, "^softm"))
})

test_that("tolist gives rows, as PyTorch's does", {
  x <- as_tensor(matrix(c(1, 2, 3, 4), 2), requires_grad = TRUE)
  expect_identical(x$tolist(), list(c(1, 3), c(2, 4)))
  expect_identical(x[1, 2]$tolist(), 3)
})

test_that("a double stays one as the base of a power", {
  exponents <- as_tensor(c(-1L, 0L, 64L))
  expect_identical(as.vector(torch$pow(2, exponents)), c(0.5, 1, 2^64))
  expect_identical(as.vector(call_op("aten::pow", exponent = exponents, self = 2)), c(0.5, 1, 2^64))
  expect_identical(c(torch$pow(2L, exponents)$dtype, exponents$pow(2)$dtype), c("int64", "int64"))
})

test_that("an in-place op returns its own argument", {
  x <- as_tensor(c(1, 2))
  expect_identical(with_scope(x$add_(1)), x)
  expect_identical(as.vector(x), c(2, 3))
  m <- matrix(1, 1, 2)
  changed <- torch$add_(m, 1)
  gc()
  expect_identical(list(as.array(changed), m), list(matrix(2, 1, 2), matrix(1, 1, 2)))
})

test_that("whole doubles serve as integers", {
  ids <- as_tensor(1:3)
  expect_identical(c((ids + 1)$dtype, (2 * ids)$dtype, ids$add(1)$dtype), rep("int64", 3))
  expect_error(ids$sum(1.5), class = "torchffi_type_error")
})

test_that("the index base changes for a block only", {
  x <- as_tensor(c(3, 9, 4))
  expect_identical(with_index_base(0, x$argmax()$item()), 1L)
  expect_identical(with_index_base(0, x[2]$item()), 9)
  expect_error(with_index_base(0, stop("left early")), "left early")
  expect_identical(x$argmax()$item(), 2L)
  expect_error(with_index_base(2, x), "0 or 1")
})

test_that("errors are conditions by kind, and name the user's call", {
  x <- torch$zeros(2, 2)
  expect_error(call_op("matmull", x), "matmul", class = "torchffi_unknown_op_error")
  expect_error(x$sum(3), class = "torchffi_index_error")
  expect_error(torch$linalg_inv(x), class = "torchffi_linalg_error")
  expect_error(torch$empty(2^50), class = "torchffi_memory_error")
  expect_error(x$add(NA), "NA", class = "torchffi_value_error")
  expect_error(x$add(globalenv()), "environment", class = "torchffi_type_error")
  expect_error(x$add(factor("a")), "factor", class = "torchffi_type_error")
  expect_error(call_op(1), "one string", class = "torchffi_type_error")
  expect_error(load_plugin("absent"), "absent", class = "torchffi_plugin_error")
  # Tests run inside the package's namespace, and users' code outside it.
  as_user <- function(call) eval(call, list(x = x), globalenv())
  expect_identical(conditionCall(expect_error(as_user(quote(torch$mm(x))))), quote(torch$mm(x)))
})

test_that("a list nested past R's stack is an error", {
  nested <- list()
  for (i in 1:200000) nested <- list(nested)
  expect_s3_class(tryCatch(torch$tensor(nested), error = identity), "stackOverflowError")
})

test_that("arguments that stand for too many items are refused at once", {
  refusals <- in_new_r(address_space_mb = 8000, {
    doubled <- list(1)
    for (i in 1:50) doubled <- list(doubled, i, doubled)
    x <- torch$ones(1, requires_grad = TRUE)
    hook <- x$register_hook(function(grad) doubled)
    refusal <- function(code) tryCatch(code, torchffi_limit_error = conditionMessage)
    c(
      refusal(torch$tensor(doubled)), refusal(torch$tensor(1:2e9)), refusal(sum(x)$backward()),
      refusal(torch$tensor(rep(list(1:1e6), 1e6))), refusal(with_scope(doubled)),
      refusal(torch$io$save_bytes(structure(list(a = 1), keys = list(a = doubled))))
    )
  })
  expect_identical(refusals, rep("lists and vectors hold more than 268435456 items in all", 6))
})

test_that("text arrives as UTF-8, however R holds it", {
  again <- function(value) torch$io$load(torch$io$save_bytes(value))
  latin1 <- iconv("d\u00e9j\u00e0", "UTF-8", "latin1")
  expect_identical(again(setNames(list(latin1), latin1)), setNames(list(latin1), latin1))
  expect_identical(again(as.character(1:40)), sprintf("%d", 1:40))
  expect_error(again(list("\xe9")), "UTF-8", class = "torchffi_value_error")
  expect_error(again(c("a", NA)), "NA", class = "torchffi_value_error")
})

test_that("libtorch's warnings are R's warnings", {
  expect_warning(as_tensor(1)$std(), "degrees of freedom", class = "torchffi_warning")
})

test_that("printing, help and completion come from the runtime", {
  x <- as_tensor(c(1, 2), "float32")
  expect_output(print(x), "tensor([1., 2.])", fixed = TRUE)
  expect_output(str(list(x)), "tensor float32 [2] on cpu", fixed = TRUE)
  expect_output(print(torch$softmax), "softmax.int(Tensor self, int dim", fixed = TRUE)
  expect_true(all(c("softmax", "shape") %in% utils::.DollarNames(x, "^s")))
  expect_true("step" %in% utils::.DollarNames(torch$optim$sgd(list(x)), ""))
  expect_match(list_ops("aten::addmm*")$schema, "addmm")
})

test_that("a plugin's ops appear once it is loaded", {
  repository_file()
  kept <- in_new_r({
    load_plugin("torchvision")
    boxes <- rbind(c(0, 0, 2, 2), c(0, 0, 2, 2.1), c(5, 5, 6, 6))
    as.vector(torch$torchvision$nms(boxes, as_tensor(c(0.5, 0.9, 0.1)), 0.5))
  })
  expect_identical(kept, c(2L, 3L))
})

test_that("a plugin's method is a tensor's, however and whenever the plugin is loaded", {
  repository_file()
  answers <- in_new_r({
    setwd(tempdir())
    writeLines(con = "mine.c", c(
      "#include <torchffi_plugin.h>",
      "static tffi_value twice(tffi_job *job, const tffi_value *args) {",
      "    return TFFI_CALL(job, \"add\", args[0], args[0]);",
      "}",
      "static const tffi_op_def ops[] = {",
      "    {\"mine::twice(Tensor self) -> Tensor\", twice, .flags = TFFI_OP_METHOD},",
      "    {\"mine::neg(Tensor self) -> Tensor\", twice, .flags = TFFI_OP_METHOD},",
      "    {\"mine::plain(Tensor self) -> Tensor\", twice}, {0}};",
      "static void start(tffi_job *job) { job->api->define(job, ops); }",
      "TFFI_PLUGIN(start);"
    ))
    system("cc -shared -fPIC $(pkg-config --cflags torchffi) mine.c -o mine.so")
    x <- as_tensor(3)
    call_op("torchffi::load_plugin", "./mine.so")
    refusal <- tryCatch(x$plain, torchffi_unknown_op_error = function(error) "refused")
    list(x$twice()$item(), x$neg()$item(), torch$mine$plain(x)$item(), refusal)
  })
  expect_identical(answers, list(6, -3, 6, "refused"))
})

test_that("functions and methods are PyTorch's, and call_op gives the bare op", {
  x <- as_tensor(c(1, 1, 2))
  expect_identical(as.vector(torch$unique_consecutive(x)), c(1, 2))
  expect_identical(as.vector(x$unique_consecutive()), c(1, 2))
  expect_length(call_op("unique_consecutive", x), 3)
  expect_identical(as.vector(torch$nn$functional$pad(x, c(1, 0))), c(0, 1, 1, 2))
  expect_error(torch$nn$functional$rellu, "mean relu")
})

test_that("help counts from the index base", {
  expect_output(print(torch$cosine_similarity), "dim=2")
  expect_output(with_index_base(0, op_help("cosine_similarity")), "dim=1")
})
