# The generics whose results are not tensors, such as text, tables and tests of hypotheses.

format.tffi_tensor <- function(x, ...) format(detached_numbers(x), ...)

as.character.tffi_tensor <- function(x, ...) as.character(detached_numbers(x), ...)

toString.tffi_tensor <- function(x, ...) toString(detached_numbers(x), ...)

nchar.tffi_tensor <- function(x, ...) nchar(detached_numbers(x), ...)

labels.tffi_tensor <- function(object, ...) labels(detached_numbers(object), ...)

cut.tffi_tensor <- function(x, breaks, ...) cut(detached_numbers(x), detached_numbers(breaks), ...)

# A matrix's summary is text. A recorded vector's six numbers stay a tensor, with their gradient.
summary.tffi_tensor <- function(object, ..., quantile.type = 7) {
  if (is.matrix(object) || !is_recorded(object)) {
    return(summary(detached_numbers(object), ..., quantile.type = quantile.type))
  }
  refuse_arguments("summary", ...)
  quartiles <- quantile(object, na.rm = TRUE, type = quantile.type)
  nans <- sum(is.na(object))
  c(head(quartiles, 3L), mean(object, na.rm = TRUE), tail(quartiles, 2L), if (nans > 0L) nans)
}

as.raw.tffi_tensor <- function(x) as.raw(numbers_of(x))

kappa.tffi_tensor <- function(z, ...) kappa(numbers_of(z), ...)

na.contiguous.tffi_tensor <- function(object, ...) na.contiguous(numbers_of(object), ...)

as.data.frame.tffi_tensor <- function(x, row.names = NULL, optional = FALSE, ...,
                                      nm = deparse1(substitute(x))) {
  force(nm)
  x <- numbers_of(x)
  if (is.array(x)) return(as.data.frame(x, row.names, optional, ...))
  as.data.frame(x, row.names, optional, ..., nm = nm)
}

# For the generics that make R's own objects, such as density(). Those can hold no gradient, so a
# recorded tensor is refused. Each argument goes by the name of its expression, for their labels.
with_numbers <- function(x, ...) {
  values <- lapply(list(x, ...), numbers_of)
  label <- function(expression) strtrim(deparse(expression, nlines = 1L), 200L)
  labels <- make.unique(vapply(as.list(substitute(list(x, ...)))[-1L], label, ""))
  arguments <- structure(lapply(labels, as.name), names = names(values))
  do.call(.Generic, arguments, envir = list2env(structure(values, names = labels)))
}

# For plots, which print. The other arguments stay unevaluated, as panel.first must.
plot_numbers <- function(x, ...) {
  label <- strtrim(deparse(substitute(x), nlines = 1L), 200L)
  numbers <- structure(list(detached_numbers(x)), names = label)
  eval(call(.Generic, as.name(label), quote(...)), numbers)
}

barplot.tffi_tensor <- function(height, ...) barplot(detached_numbers(height), ...)

qqnorm.tffi_tensor <- function(y, ...) qqnorm(numbers_of(y), ...)

# For names<- and its kin.
without_names <- function(x, value) {
  if (!is.null(unlist(value))) fail("usage", "a tensor has no names: set them on as.array() of it")
  x
}
