# Joining and repeating tensors.

# The elements of a list of tensors and R's numbers, as one vector.
joined <- function(values) {
  values <- common_tensors(values[!vapply(values, is.null, NA)])
  names(values) <- NULL
  call_zero_based("cat", lapply(values, flattened), 0L)
}

# What c() gives. Beside a list or another object, a tensor is one item of a list.
combined <- function(values, recursive = FALSE) {
  if (recursive) values <- base::unlist(values)
  if (is_joinable(values)) joined(values) else do.call(base::c, base::c(list(list()), values), TRUE)
}

is_joinable <- function(values) {
  for (value in values) if (!is_tensor(value) && !is.atomic(value) && !is.null(value)) return(FALSE)
  any_tensor(values)
}

c.tffi_tensor <- function(..., recursive = FALSE, use.names = TRUE) {
  combined(if (use.names) list(...) else unname(list(...)), recursive)
}

# Binds along `dimension`, which is 2 for cbind(). A vector is recycled to fill one slice.
bind_along <- function(values, dimension) {
  across <- 3L - dimension
  values <- lapply(unname(values), `%||%`, logical())
  is_matrix <- vapply(values, rank_of, 0L) == 2L
  values <- common_tensors(values)
  extent <- unique(vapply(values[is_matrix], function(x) as.double(dim(x)[across]), 0))
  if (length(extent) > 1L) {
    fail("value", "number of ", c("rows", "columns")[across], " of matrices must match")
  }
  counts <- lengths(values)
  if (length(extent) == 0L) extent <- max(counts)
  kept <- is_matrix | counts > 0 | extent == 0
  if (any(kept & !is_matrix & counts > 0 & (counts > extent | extent %% counts != 0))) {
    warn("the length of a vector does not divide that of the result")
  }
  slice <- function(x) call_zero_based("unsqueeze", rep_len(x, extent), dimension - 1L)
  values[kept & !is_matrix] <- lapply(values[kept & !is_matrix], slice)
  call_zero_based("cat", values[kept], dimension - 1L)
}

# deparse.level chooses names, of which a tensor has none.
cbind.tffi_tensor <- function(..., deparse.level = 1) bind_along(list(...), 2L)

rbind.tffi_tensor <- function(..., deparse.level = 1) bind_along(list(...), 1L)

rep.tffi_tensor <- function(x, times = 1L, length.out = NA, each = 1L, ...) {
  refuse_arguments("rep", ...)
  if (length(x) == 0 && missing(length.out)) return(copied(x))
  x <- flattened(x)
  times <- numbers_of(times)
  length.out <- numbers_of(length.out)
  each <- numbers_of(each)
  if (length(times) != 1L || length(each) != 1L || !isTRUE(times >= 0 && each >= 0)) {
    return(picked(x, rep(seq_along(x), times, length.out, each)))
  }
  if (each != 1L) x <- call_zero_based("repeat_interleave", x, trunc(each), 0L)
  if (is.na(length.out[1L])) call_op("repeat", x, trunc(times)) else rep_len(x, length.out)
}

rep_len.tffi_tensor <- function(x, length.out) {
  count <- trunc(numbers_of(length.out))
  check_count(count, "length.out")
  if (length(x) == 0) return(`length<-`(x, count))
  repeated <- call_op("repeat", flattened(x), ceiling(count / length(x)))
  if (length(repeated) == count) repeated else call_zero_based("narrow", repeated, 0L, 0L, count)
}

`length<-.tffi_tensor` <- function(x, value) {
  check_count(value, "length")
  if (value <= length(x)) return(head(flattened(x), value))
  c(x, filled_like(x, NA, value - length(x)))
}

# Evenly spaced values follow their ends. Where the ends set the count, R does the work.
seq.tffi_tensor <- function(...) {
  if (...length() == 1L && length(..1) != 1) return(seq_along(..1))
  spaced <- function(from, to, by, length.out, along.with) {
    if (!missing(along.with)) length.out <- length(along.with)
    given <- c(!missing(from), !missing(to), !missing(by), !missing(length.out))
    if (sum(given) != 3L || !given[1L] || !given[4L]) return(NULL)
    steps <- seq_len(ceiling(numbers_of(length.out))) - 1
    if (!any_tensor(list(from, if (given[2L]) to else by))) return(NULL)
    ends <- lapply(common_tensors(list(from, if (given[2L]) to else by)), reshaped, NULL)
    if (given[3L]) return(ends[[1L]] + ends[[2L]] * steps)
    shares <- steps / max(steps, 1)
    ends[[1L]] * (1 - shares) + ends[[2L]] * shares
  }
  spaced(...) %||% do.call(seq, lapply(list(...), numbers_of))
}
