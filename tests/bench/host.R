# R's side of `make bench`. Usage: Rscript host.R ROW FOLDER
# Prints each item of the row, a tab, and its nanoseconds per repetition, collection included.
library(torchffi, warn.conflicts = FALSE)

# The best of several batches, in a compiled loop as a user's function would be. R collects once in
# some 20,000 small calls, so a batch lasts a tenth of a second or more to pay its share.
report <- function(name, code, batches = 5) {
  loop <- eval(bquote(function(count) for (repetition in seq_len(count)) .(code)), globalenv())
  loop <- compiler::cmpfun(loop)
  seconds <- function(count) {
    start <- Sys.time()
    loop(count)
    as.double(Sys.time() - start, units = "secs")
  }
  count <- 1
  while ((best <- min(replicate(batches, seconds(count)))) < 0.1) {
    count <- count * ceiling(min(100, 0.15 / best))
  }
  cat(sprintf("%s\t%.1f\n", name, 1e9 * best / count))
}

report_each <- function(...) {
  items <- eval(substitute(alist(...)))
  for (name in names(items)) report(name, items[[name]])
}

adam_step <- function(hidden, batch) {
  store <- torch$params$store()
  weight1 <- store$get("weight1", c(hidden, 784))
  bias1 <- store$get("bias1", hidden)
  weight2 <- store$get("weight2", c(10, hidden))
  bias2 <- store$get("bias2", 10)
  optimizer <- torch$optim$adam(store)
  images <- torch$randn(batch, 784)
  labels <- torch$randint(1, 11, list(batch))
  function() {
    optimizer$zero_grad()
    logits <- torch$linear(torch$relu(torch$linear(images, weight1, bias1)), weight2, bias2)
    torch$cross_entropy(logits, labels)$backward()
    optimizer$step()
  }
}

row <- commandArgs(trailingOnly = TRUE)[1]
folder <- commandArgs(trailingOnly = TRUE)[2]
torch$manual_seed(0)

switch(row,
  small = {
    a <- torch$randn(4, 4)
    b <- torch$randn(4, 4)
    i <- as_tensor(c(1L, 3L))
    mask <- a > 0
    report_each(
      add = a + b, mul = a * b, relu = torch$relu(a), exp = torch$exp(a), tanh = torch$tanh(a),
      where = torch$where(mask, a, b), times_number = a * 2.5, plus_number = a + 1.5,
      greater_number = a > 0.5, add_ = torch$add_(a, b), relu_ = torch$relu_(a),
      view = torch$view(a, 2, 8), transpose = torch$transpose(a, 1, 2),
      unsqueeze = torch$unsqueeze(a, 1), select = torch$select(a, 1, 2),
      slice = torch$slice(a, 1, 2, 3), index_select = torch$index_select(a, 1, i),
      sum = torch$sum(a), sum_dim = torch$sum(a, 2), softmax = torch$softmax(a, 2),
      zeros = torch$zeros(4, 4), cat = torch$cat(list(a, b)), mm = torch$mm(a, b),
      add_alpha = torch$add(a, b, alpha = 2), mean_keepdim = torch$mean(a, dim = 2, keepdim = TRUE),
      max_dim = torch$max(a, 2)
    )
  },
  large = {
    a <- torch$randn(2^24)
    report_each(large = torch$relu(a * a + a))
  },
  adam = {
    small_step <- adam_step(32, 16)
    large_step <- adam_step(128, 64)
    report_each(adam_small = small_step(), adam_large = large_step())
  },
  resnet = {
    model <- torch$jit$load(file.path(folder, "resnet18.pt"))
    images <- torch$randn(16, 3, 224, 224)
    report("resnet", quote(with_no_grad(model$forward(images))), batches = 3)
  },
  array = {
    values <- runif(12.5e6)
    tensor <- as_tensor(values)
    report_each(array_in = as_tensor(values), array_out = as.array(tensor), plain_copy = values[])
  },
  load = {
    safetensors <- file.path(folder, "weights.safetensors")
    report_each(
      load_safetensors = torch$io$load(safetensors),
      load_pt = torch$io$load(file.path(folder, "weights.pt")),
      read_file = readBin(safetensors, "raw", file.size(safetensors))
    )
  },
  vision = {
    load_plugin("torchvision")
    corners <- torch$rand(8, 2)
    boxes <- torch$cat(list(corners, corners + 0.5), 2)
    scores <- torch$rand(8)
    image <- torch$rand(1, 1, 8, 8)
    box <- as_tensor(rbind(c(1, 1, 1, 5, 5)), dtype = "float32")
    report_each(
      nms = torch$torchvision$nms(boxes, scores, 0.5),
      roi_align = torch$torchvision$roi_align(image, box, 1, 2, 2, 2, FALSE)
    )
  },
  features = {
    sides <- c(small = 4L, large = 1000L)
    items <- alist(
      tolist = as.array(a), print = torch$format(a), index = a[2:3, 3], mask = a[mask],
      assign = target[order, ] <- a,
      index_select = torch$index_select(a, 1, i), max_dim = torch$max(a, 2)
    )
    for (size in names(sides)) {
      a <- torch$rand(sides[[size]], sides[[size]])
      mask <- a > 0.5
      target <- a$clone()
      order <- sample(sides[[size]])
      i <- as_tensor(seq(1L, sides[[size]], 2L))
      for (name in names(items)) report(paste0(name, "_", size), items[[name]])
    }
    leaf <- torch$rand(4, 4, requires_grad = TRUE)
    hook <- leaf$register_hook(function(gradient) gradient * 2)
    report("hook", quote(leaf$sum()$backward()))
    parts <- replicate(10000, torch$rand(4), simplify = FALSE)
    whole <- torch$stack(parts)
    weights <- setNames(parts, paste0("layer", seq_along(parts)))
    path <- tempfile(fileext = ".pt")
    report_each(
      cat = torch$cat(parts), unbind = torch$unbind(whole),
      save = torch$io$save(weights, path), load = torch$io$load(path)
    )
  },
  stop("unknown row: ", row)
)
