# Autograd, callbacks, optimizers, files and the parameter store, as R spells them.

leaf <- function(values) as_tensor(values, requires_grad = TRUE)

test_that("gradients can be read, set and differentiated again", {
  x <- leaf(c(1, 2))
  sum(x^3)$backward()
  expect_identical(as.vector(x$grad), c(3, 12))
  x$grad <- NULL
  expect_null(x$grad)
  first <- torch$autograd$grad(list(sum(x^3)), list(x), create_graph = TRUE)[[1]]
  expect_identical(as.vector(torch$autograd$grad(list(sum(first)), list(x))[[1]]), c(6, 12))
})

test_that("gradients through ops that return indices are right under base 1", {
  x <- leaf(rbind(c(1, 5, 2), c(7, 0, 3)))
  (sum(x$max(2)$values) + 10 * sum(x$topk(1, largest = FALSE)$values))$backward()
  sum(100 * x$sort(2)$values[, 2])$backward()
  expect_identical(as.array(x$grad), rbind(c(10, 1, 100), c(1, 10, 100)))
})

test_that("modes nest, and end with their block", {
  x <- leaf(1)
  expect_false(with_no_grad(x * 2)$requires_grad)
  expect_true(with_no_grad(with_enable_grad(x * 2))$requires_grad)
  expect_true(with_inference_mode(x * 2)$is_inference())
  m <- torch$ones(2, 2)
  expect_identical(with_autocast(m %*% m)$dtype, "bfloat16")
  expect_identical(with_autocast(with_autocast(m %*% m, NULL))$dtype, "float32")
  expect_error(with_autocast(m, "int64"), "floating")
  expect_error(with_no_grad(stop("left early")), "left early")
  expect_identical((x * 2)$requires_grad, TRUE)
})

test_that("a hook outlives R's references to it, until it is removed", {
  x <- leaf(1)
  hook <- x$register_hook(function(grad) grad * 10)
  gc()
  sum(x)$backward()
  hook$remove_hook()
  sum(x)$backward()
  expect_identical(x$grad$item(), 11)
})

test_that("a custom function that calls ops works inside a scope", {
  cube <- autograd_function(
    function(ctx, x) {
      ctx$save_for_backward(list(x))
      x^3
    },
    function(ctx, grad) with_scope(grad * 3 * ctx$saved_values()[[1]]^2)
  )
  x <- leaf(c(1, 2))
  with_scope(sum(cube(x))$backward())
  expect_identical(as.vector(x$grad), c(3, 12))
})

test_that("whatever leaves a callback reaches the caller as it was", {
  backward_with <- function(hook) {
    x <- leaf(1)
    handle <- x$register_hook(hook)
    on.exit(handle$remove_hook())
    with_no_grad(with_enable_grad(sum(x))$backward())
  }
  mine <- function(grad) stop(errorCondition("from the hook", class = "mine"))
  expect_error(backward_with(mine), "from the hook", class = "mine")
  expect_error(backward_with(function(grad) backward_with(mine)), class = "mine")
  expect_error(backward_with(function(grad) grad$sum(9)), class = "torchffi_index_error")
  expect_error(backward_with(function(grad) globalenv()), "environment")
  expect_identical(callCC(function(leave) backward_with(function(grad) leave("left"))), "left")
  expect_warning(backward_with(function(grad) if (is.null(warning("careful"))) grad), "careful")
  expect_true((leaf(1) * 2)$requires_grad)
})

test_that("an optimizer resumes from a saved state", {
  descend <- function(x, optimizer) {
    optimizer$zero_grad()
    sum(x^2)$backward()
    optimizer$step()
  }
  x <- leaf(1)
  optimizer <- torch$optim$sgd(list(x), lr = 0.1, momentum = 0.5)
  descend(x, optimizer)
  state <- torch$io$load(torch$io$save_bytes(optimizer$state_dict()))
  expect_identical(attr(state$state, "keys"), list("0" = 0L))
  resumed <- torch$optim$sgd(list(x))
  resumed$load_state_dict(state)
  descend(x, resumed)
  expect_equal(x$item(), 0.8 - 0.1 * (0.5 * 2 + 1.6))
  expect_error(resumed$stepp, "Optimizer has no method 'stepp'")
})

test_that("a dict keeps its keys through edits, and stays a dict when empty", {
  again <- function(value) torch$io$load(torch$io$save_bytes(value))
  dict <- structure(list("1" = "a", "2" = "b"), keys = list("1" = 1L, "2" = 2L))
  dict[["1"]] <- NULL
  dict$name <- "c"
  expect_identical(attr(again(dict), "keys"), list("2" = 2L, name = "name"))
  dict[] <- NULL
  expect_identical(names(again(again(dict))), character())
})

test_that("files keep names and values, under a path with spaces and accents", {
  weights <- list(a = matrix(1:6, 2), "b\u00e9" = array(c(0.5, 2)))
  for (ending in c(".safetensors", ".pt")) {
    path <- tempfile("my d\xc3\xa9j\xc3\xa0 ", fileext = ending)
    torch$io$save(lapply(weights, as_tensor), path)
    expect_true(file.exists(path))
    expect_mapequal(lapply(torch$io$load(path), as.array), weights)
  }
  expect_error(torch$io$load(tempfile()), class = "torchffi_file_error")
})

test_that("a vector's names are saved, and labels that no file can hold are refused", {
  again <- function(value) torch$io$load(torch$io$save_bytes(value))
  expect_identical(
    again(list(scores = c(a = 0.9, b = 0.2), best = c(epoch = 3L))),
    list(scores = list(a = 0.9, b = 0.2), best = list(epoch = 3L))
  )
  for (value in list(as.matrix(iris[1:2]), iris[1:2], Sys.Date(), c(a = 1, 2), c(a = 1, a = 2))) {
    expect_error(again(list(value = value)), class = "torchffi_error")
  }
})

test_that("a path may start with ~, and other text stays as it is", {
  home <- Sys.getenv("HOME")
  on.exit(Sys.setenv(HOME = home))
  Sys.setenv(HOME = tempdir())
  torch$io$save("~/text", "~/tilde.pt")
  expect_true(file.exists(file.path(tempdir(), "tilde.pt")))
  expect_identical(torch$io$load(source = "~/tilde.pt"), "~/text")
})

test_that("a store loads from an R function, and saves through one", {
  store <- torch$params$store(function(path, shape) array(nchar(path), shape))
  store$child("fc")$get("weight", c(1, 2))
  store$finish()
  saved <- list()
  store$save(function(path, value) saved[[path]] <<- as.array(value$to("float64")))
  expect_identical(saved, list(fc.weight = matrix(9, 1, 2)))
})

test_that("a TorchScript module's methods are R methods", {
  repository_file()
  path <- tempfile(fileext = ".pt")
  expect_identical(system2("python", shQuote(c(test_path("script_module.py"), path))), 0L)
  model <- torch$jit$load(path)
  model$eval()
  expect_identical(as.vector(model$forward(torch$ones(2), shift = 0.5)$detach()), c(2.5, 3.5))
  expect_identical(names(model$parameters()), "weight")
})
