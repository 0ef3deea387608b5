# Trains a small convolutional network on Fashion-MNIST, and resumes from its checkpoint.
#   Rscript fashion_mnist.R [--data FOLDER] [--checkpoint FILE] [--epochs N] [--limit N]
#                           [--predictions FILE] [--mpi]
library(torchffi)

words <- commandArgs(trailingOnly = TRUE)
option <- function(name, default) if (name %in% words) words[match(name, words) + 1] else default
folder <- option("--data", "/usr/share/datasets/fashion-mnist")
checkpoint <- option("--checkpoint", "fashion_mnist.pt")
epochs <- as.integer(option("--epochs", 2))
limit <- as.integer(option("--limit", 60000))
predictions <- option("--predictions", NULL)
mpi <- "--mpi" %in% words
if (mpi) load_plugin("mpi")
rank <- if (mpi) torch$mpi$rank() else 0

read_idx <- function(name, header, count) {
  file <- gzfile(file.path(folder, name), "rb")
  on.exit(close(file))
  readBin(file, "raw", header)
  as_tensor(readBin(file, "raw", count))
}

read_set <- function(name) {
  images <- read_idx(paste0(name, "-images-idx3-ubyte.gz"), 16, limit * 28 * 28)
  labels <- read_idx(paste0(name, "-labels-idx1-ubyte.gz"), 8, limit)
  list(images = images$view(-1, 1, 28, 28), labels = labels$long() + 1) # classes count from 1
}

torch$manual_seed(0)
saved <- if (file.exists(checkpoint)) torch$io$load(checkpoint)
store <- torch$params$store(saved$model)
layer <- function(name, shape) {
  part <- store$child(name)
  list(weight = part$get("weight", shape), bias = part$get("bias", shape[1]))
}
conv1 <- layer("conv1", c(16, 1, 3, 3))
conv2 <- layer("conv2", c(32, 16, 3, 3))
fc1 <- layer("fc1", c(128, 1568))
fc2 <- layer("fc2", c(10, 128))

network <- function(images) {
  x <- images$float() / 255
  for (conv in list(conv1, conv2)) {
    x <- torch$conv2d(x, conv$weight, conv$bias, padding = 1) |> torch$relu() |> torch$max_pool2d(2)
  }
  x <- torch$linear(x$flatten(2), fc1$weight, fc1$bias)$relu()
  torch$linear(x, fc2$weight, fc2$bias)
}

optimizer <- torch$optim$adam(store)
if (!is.null(saved)) optimizer$load_state_dict(saved$optimizer)
train <- read_set("train")

for (epoch in setdiff(seq_len(epochs), seq_len(saved$epoch %||% 0))) {
  optimizer$set_options(list(lr = 0.004 * 0.3^(epoch - 1)))
  torch$manual_seed(epoch - 1)
  batches <- torch$randperm(length(train$labels))$split(100)
  bar <- if (rank == 0) txtProgressBar(max = length(batches), style = 3, file = stderr())
  for (i in seq_along(batches)) {
    with_scope({
      ids <- if (mpi) batches[[i]]$tensor_split(torch$mpi$size())[[rank + 1]] else batches[[i]]
      optimizer$zero_grad()
      logits <- network(train$images$index_select(1, ids))
      torch$cross_entropy(logits, train$labels$index_select(1, ids))$backward()
      if (mpi) torch$mpi$average_gradients(store$trainable())
      optimizer$step()
    })
    if (rank == 0) setTxtProgressBar(bar, i)
  }
  if (rank > 0) next
  close(bar)
  state <- list(model = store$state_dict(), optimizer = optimizer$state_dict(), epoch = epoch)
  torch$io$save(state, checkpoint)
}

if (rank == 0) {
  test <- read_set("t10k")
  logits <- with_no_grad(torch$cat(lapply(test$images$split(100), \(x) with_scope(network(x)))))
  if (!is.null(predictions)) torch$io$save(list(logits = logits), predictions)
  cat(sprintf("test accuracy %.4f\n", mean(logits$argmax(2) == test$labels)$item()))
}
