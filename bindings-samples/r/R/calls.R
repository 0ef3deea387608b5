# Calling ops by name, and the conditions that calls signal.

`%||%` <- function(x, default) if (is.null(x)) default else x

# The dot keeps a keyword such as `n` or `name` from matching the op's name.
call_op <- function(.name, ...) {
  value <- .External(C_function_call_named, .name, FALSE, ...)
  if (is.null(value)) invisible() else value
}

# For the package's own calls, which must not depend on with_index_base().
call_zero_based <- function(.name, ...) .External(C_function_call_named, .name, TRUE, ...)

load_plugin <- function(name) {
  call_op("torchffi::load_plugin", name)
  bind_ops()
  invisible()
}

# The innermost call that neither this package nor base R made: the one that the user wrote.
user_call <- function() {
  parents <- sys.parents()
  for (frame in rev(seq_along(parents))) {
    # A call from C has no parent frame, and R gives it itself for one.
    caller <- if (parents[frame] == frame) topenv() else topenv(sys.frame(parents[frame]))
    if (!environmentName(caller) %in% c("torchffi", "base")) return(sys.call(frame))
  }
  NULL
}

# `kind` is the name of a status, such as "index".
fail <- function(kind, ...) {
  classes <- c(sprintf("torchffi_%s_error", kind), "torchffi_error")
  stop(errorCondition(paste0(...), class = classes, call = user_call()))
}

warn <- function(messages) {
  for (message in messages) {
    warning(warningCondition(message, class = "torchffi_warning", call = user_call()))
  }
}

# This runs the finalizers too.
collect_garbage <- function(full) gc(verbose = FALSE, full = full)

# Keys that are not strings are kept in an attribute, so that the list converts back to the dict.
dict_as_list <- function(keys, values) {
  names(values) <- as.character(lapply(keys, function(key) if (is_tensor(key)) "" else key))
  as_names <- vapply(keys, function(key) is.character(key) && nzchar(key), NA)
  if (length(keys) == 0L || !all(as_names)) {
    attr(values, "keys") <- structure(keys, names = names(values))
  }
  values
}
