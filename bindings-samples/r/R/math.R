# R's Math and Complex groups, with the answers that R's arrays would give.

utils::globalVariables(".Generic")

# The functions that are an op of the same name, with the mode that R promotes their argument to.
math_modes <- list(
  abs = "integer", floor = "integer", trunc = "integer", round = "integer",
  sqrt = "double", exp = "double", expm1 = "double", lgamma = "double",
  log = "double", log1p = "double", log2 = "double", log10 = "double",
  cos = "double", sin = "double", tan = "double", cosh = "double", sinh = "double", tanh = "double"
)

Math.tffi_tensor <- function(x, ...) {
  mode <- math_modes[[.Generic]]
  if (nargs() == 1L && !is.null(mode)) return(.Call(C_operator_apply_unary, .Generic, x, mode))
  if (.Generic == "log") return(logarithm(x, ...))
  if (.Generic == "round") return(round_decimals(x, ...))
  if (.Generic == "signif") return(round_significant(x, ...))
  refuse_arguments(.Generic, ...)
  switch(.Generic,
    ceiling = .Call(C_operator_apply_unary, "ceil", x, "integer"),
    sign = call_op("where", call_op("isnan", x), x, call_op("sign", promoted(x, "integer"))),
    cumsum = call_checking_overflow("cumsum", flattened(promoted(x, "integer")), 0L),
    cumprod = call_zero_based("cumprod", flattened(promoted(x, "double")), 0L),
    cummax = ,
    cummin = call_zero_based(.Generic, flattened(promoted(x, "integer")), 0L)$values,
    acos = ,
    acosh = ,
    asin = ,
    asinh = ,
    atan = ,
    atanh = inverse_trigonometric(.Generic, promoted(x, "double")),
    sinpi = sine_of_half_turns(x, 0),
    cospi = sine_of_half_turns(x, 1),
    tanpi = {
      cosine <- cospi(x)
      call_op("masked_fill", sinpi(x) / cosine, call_op("eq", cosine, 0), NaN)
    },
    gamma = gamma_of(promoted(x, "double")),
    digamma = at_poles(call_op("digamma", promoted(x, "double")), x, NaN),
    trigamma = at_poles(call_op("polygamma", 1L, promoted(x, "double")), x, Inf),
    fail("not_implemented", .Generic, "() is not defined for tensors")
  )
}

# On a branch cut, the sign of the zero part picks libtorch's side of the cut. R's side depends only
# on the sign of the other part. R also defines acosh(z) as 1i * acos(z).
inverse_trigonometric <- function(op, x) {
  if (mode_of(x) != "complex") return(call_op(op, x))
  real <- call_op("real", x)
  imaginary <- call_op("imag", x)
  if (op == "acosh") {
    angle <- inverse_trigonometric("acos", x)
    return(call_op("complex", -call_op("imag", angle), call_op("real", angle)))
  }
  if (op %in% c("asinh", "atan")) {
    real <- with_signed_zeros(real, imaginary)
  } else {
    imaginary <- with_signed_zeros(imaginary, -real)
  }
  call_op(op, call_op("complex", real, imaginary))
}

# Gives each zero in `x` the sign of `other`, and keeps the gradient. Adding 0 turns -0 into 0.
with_signed_zeros <- function(x, other) {
  signs <- call_op("copysign", call_op("ones_like", x), call_op("detach", other))
  signs * (signs * x + 0)
}

# For log(base = 3, x), R hands a method the two in each other's place.
logarithm <- function(x, base) if (is_tensor(x)) log(x) / log(base) else log(base) / log(x)

digits_of <- function(digits) {
  digits <- numbers_of(digits)
  if (!is_numbers(digits) || length(digits) != 1L || is.na(digits)) {
    fail("value", "digits must be one number, to round a tensor")
  }
  floor(digits + 0.5)
}

# Applies `rounding` in float64, as R rounds, and leaves alone what it can't make finite.
rounded_by <- function(rounding, x) {
  x <- promoted(x, "integer")
  if (mode_of(x) == "complex") fail("not_implemented", "round Re() and Im() of a tensor apart")
  wide <- call_op("to", x, dtype = "float64")
  result <- rounding(wide)
  changed <- call_op("isfinite", result) & call_op("ne", result, wide)
  if (mode_of(x) == "integer" && any(changed & abs(wide) > 2^53)) {
    fail("value", "integers beyond 2^53 can't be rounded exactly")
  }
  # Rounding is flat, so what it leaves alone has no gradient either.
  call_op("where", changed, call_op("to", result, dtype = dtype_of(x)), call_op("detach", x))
}

# R takes the nearer of the two candidates as doubles, so round(0.15, 1) is 0.1, and ties to even.
round_decimals <- function(x, digits = 0, ...) {
  refuse_arguments("round", ...)
  digits <- digits_of(digits)
  if (digits == 0) return(round(x))
  power <- 10^max(digits, -308)
  rounded_by(x = x, function(x) {
    below <- floor(x * power)
    down <- below / power
    up <- ceiling(x * power) / power
    gap <- (x - down) - (up - x)
    is_down <- call_op("lt", gap, 0) | (call_op("eq", gap, 0) & call_op("eq", below %% 2, 0))
    is_exact <- call_op("gt", digits + (floor(log2(abs(x))) + 0.5) * log10(2), 15)
    call_op("masked_fill", call_op("where", is_down, down, up), is_exact, NaN)
  })
}

round_significant <- function(x, digits = 6) {
  digits <- max(digits_of(digits), 1)
  rounded_by(x = x, function(x) {
    places <- digits - 1 - floor(log10(abs(call_op("detach", x))))
    # Only positive powers of ten are exact. Two factors reach the places of the least doubles.
    up <- 10^call_op("clamp", places, 0, 308)
    further <- 10^call_op("clamp", places - 308, 0, 308)
    down <- 10^call_op("clamp", -places, 0, 308)
    round(x * up * further / down) * down / up / further
  })
}

# sin(pi * x + quarters * pi / 2), which is exact at the multiples of a half.
sine_of_half_turns <- function(x, quarters) {
  x <- promoted(x, "double")
  nearest <- round(2 * call_op("detach", x))
  angle <- pi * (x - nearest / 2)
  quadrant <- call_op("remainder", call_op("remainder", nearest, 4) + quarters, 4)
  is_even <- call_op("eq", call_op("remainder", quadrant, 2), 0)
  size <- call_op("where", is_even, sin(angle), cos(angle))
  call_op("where", call_op("lt", quadrant, 2), size, 0 - size)
}

at_poles <- function(result, x, value) {
  call_op("masked_fill", result, call_op("le", x, 0) & call_op("eq", x, floor(x)), value)
}

# libtorch has only the logarithm, whose exponential misses the factorials by a rounding error.
gamma_of <- function(x) {
  result <- exp(lgamma(x))
  is_factorial <- call_op("eq", x, floor(x)) & call_op("ge", x, 1) & call_op("le", x, 171)
  places <- call_op("to", call_op("where", is_factorial, x - 1, 0), dtype = "int64")
  exact <- call_zero_based("take", as_tensor(gamma(1:171), dtype_of(x), device_of(x)), places)
  error <- call_op("nan_to_num", exact - call_op("detach", result), 0, 0, 0)
  result <- result + error * is_factorial
  is_negative <- call_op("lt", x, 0) & call_op("eq", call_op("remainder", floor(x), 2), 1)
  at_poles(call_op("where", is_negative, -result, result), x, NaN)
}

Complex.tffi_tensor <- function(z) {
  z <- promoted(z, "double")
  switch(.Generic,
    Re = copied(call_op("real", z)),
    Im = if (mode_of(z) == "complex") copied(call_op("imag", z)) else call_op("zeros_like", z),
    Mod = abs(z),
    Arg = call_op("angle", z),
    Conj = copied(call_op("conj", z))
  )
}
