# Sorting, order statistics and distinct elements.

rev.tffi_tensor <- function(x) call_zero_based("flip", if (length(x) > 0) flattened(x) else x, 0L)

# A whole sort is a partial one too, and every method gives the same values.
sort.tffi_tensor <- function(x, decreasing = FALSE, na.last = NA, partial, method, ...) {
  refuse_arguments("sort", ...)
  x <- flattened(x)
  sorted <- call_zero_based(
    "sort", without_nan(x), stable = TRUE, dim = 0L, descending = decreasing
  )$values
  if (is.na(na.last) || length(sorted) == length(x)) return(sorted)
  nans <- call_op("masked_select", x, call_op("isnan", x))
  if (na.last) c(sorted, nans) else c(nans, sorted)
}

# Base R, as in order(), needs plain numbers and gives positions, which have no gradient to lose.
# Any other caller gets a recorded tensor back as a tensor.
xtfrm.tffi_tensor <- function(x) {
  if (is_recorded(x) && environmentName(topenv(parent.frame())) != "base") return(copied(x))
  keys <- detached_numbers(x)
  if (is.object(keys)) bit64::rank.integer64(keys) else xtfrm(keys)
}

# What match() compares, from R 4.6.
mtfrm.tffi_tensor <- function(x) as.vector(call_op("detach", x))

# The elements at some positions of the sorted vector. Selecting a few costs less than sorting.
order_statistics <- function(x, positions) {
  distinct <- unique(positions)
  if (!length(distinct) %in% 1:4 || !is.numeric(x)) return(picked(sort(x), positions))
  select <- function(k) call_zero_based("kthvalue", x, k, 0L)$values
  picked(call_op("stack", lapply(distinct, select)), match(positions, distinct))
}

median.tffi_tensor <- function(x, na.rm = FALSE, ...) {
  refuse_arguments("median", ...)
  x <- if (na.rm) without_nan(x) else flattened(x)
  if (length(x) == 0 || anyNA(x)) return(filled_like(x, NA))
  middle <- (length(x) + 1) / 2
  if (middle == floor(middle)) return(reshaped(order_statistics(x, middle), NULL))
  mean(order_statistics(x, middle + c(-0.5, 0.5)))
}

# Each of R's nine types interpolates between two order statistics, at a position that R finds.
quantile.tffi_tensor <- function(x, probs = seq(0, 1, 0.25), na.rm = FALSE, names = TRUE,
                                 type = 7, ...) {
  refuse_arguments("quantile", ...)
  if (!na.rm && anyNA(x)) fail("value", "missing values and NaN's not allowed if 'na.rm' is FALSE")
  x <- promoted(without_nan(x), "double")
  positions <- quantile(seq_along(x), numbers_of(probs), names = FALSE, type = type)
  if (length(x) == 0) return(filled_like(x, NA, length(positions)))
  unknown <- is.na(positions)
  positions[unknown] <- 1
  # Rounding must not bring in a neighbour, which may be infinite.
  whole <- abs(positions - round(positions)) < 4 * .Machine$double.eps * positions
  positions[whole] <- round(positions[whole])
  ends <- order_statistics(x, c(floor(positions), ceiling(positions)))
  below <- picked(ends, seq_along(positions))
  above <- picked(ends, seq_along(positions) + length(positions))
  if (length(positions) == 0L) return(below)
  share <- ifelse(unknown, NaN, positions - floor(positions))
  share <- as_tensor(share, dtype_of(x), device_of(x))
  is_exact <- call_op("eq", share, 0) | (call_op("eq", below, above) & !call_op("isnan", share))
  call_op("where", is_exact, below, (1 - share) * below + share * above)
}

# As for a matrix, these compare the slices along MARGIN.
duplicated.tffi_tensor <- function(x, incomparables = FALSE, ...) {
  duplicated(detached_numbers(x), incomparables, ...)
}

anyDuplicated.tffi_tensor <- function(x, incomparables = FALSE, ...) {
  anyDuplicated(detached_numbers(x), incomparables, ...)
}

unique.tffi_tensor <- function(x, incomparables = FALSE, ..., MARGIN = 1L) {
  if (rank_of(x) < 2L) return(picked(flattened(x), which(!duplicated(x, incomparables, ...))))
  check_count(MARGIN, "MARGIN", 1L)
  picked(x, which(!duplicated(x, incomparables, MARGIN = MARGIN, ...)), MARGIN)
}
