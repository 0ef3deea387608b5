# What saveRDS() and its kin store for a tensor. src/serialization.c calls these.

# NULL where nothing can be stored. That is no error, or one optimizer would stop save.image().
saved_state <- function(x) {
  if (!is_tensor(x)) return(warn_unsaved(paste("this", class(x)[1L]), "save its state instead"))
  tryCatch(
    list(bytes = call_op("io::save_bytes", x), device = device_of(x)),
    torchffi_stale_handle_error = function(error) NULL,
    torchffi_memory_error = stop,
    torchffi_error = function(error) warn_unsaved("this tensor", conditionMessage(error))
  )
}

warn_unsaved <- function(what, reason) {
  warn(paste0("R can't serialize ", what, ", so using it once restored is an error: ", reason))
  NULL
}

restored_tensor <- function(state) {
  load_on <- function(device) {
    with_setting("inference", 0L, call_op("io::load", state$bytes, device = device))
  }
  if (state$device == "cpu") return(load_on("cpu"))
  tryCatch(load_on(state$device), torchffi_error = function(error) {
    tensor <- load_on("cpu")
    warn(paste0("a tensor from ", state$device, " is now on the CPU: ", conditionMessage(error)))
    tensor
  })
}
