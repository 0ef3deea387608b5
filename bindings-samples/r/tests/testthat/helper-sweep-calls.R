# The calls of the sweep: the numeric functions of base, stats and utils, whether or not a class can
# have a method for them. Four distributions stand for all, which R implements alike.

# One call for each function.
sweep_calls <- alist(
  # Operators
  x + y, x - y, x * y, x / y, x^y, x %% 0.25, x %/% 0.25, x == y, x != y, x < 0.5, x <= 0.5,
  x > 0.5, x >= 0.5, x > 0.2 & x < 0.7, x < 0.2 | x > 0.7, !x, xor(x > 0.2, x > 0.7), x %*% t(x),
  x %o% b, x %x% a, x %in% c(2, 3), x[-2], x[[2]], `[<-`(x * 2, 2, value = 5),
  `[[<-`(x * 2, 2, value = 5),
  # Mathematics
  abs(x - 0.5), sign(x - 0.5), sqrt(x), floor(9 * x), ceiling(9 * x), trunc(9 * x), round(x / 7, 2),
  signif(x / 7, 2), zapsmall(x / 7, 2), exp(x), expm1(x), log(x), log1p(x), log2(x), log10(x),
  logb(x, 3), cos(x), sin(x), tan(x), acos(x), asin(x), atan(x), atan2(x, y), cospi(x), sinpi(x),
  tanpi(x), cosh(x), sinh(x), tanh(x), acosh(x + 1), asinh(x), atanh(x), gamma(5 * x - 3.02),
  lgamma(x), digamma(x), trigamma(x), psigamma(x, 2), factorial(x), lfactorial(x), beta(x, 2),
  lbeta(x, 2), choose(x, 2), lchoose(x, 2), besselI(x, 1), besselJ(x, 1), Re(x * 2i + x),
  Im(x * 2i), Mod(x + 1i), Arg(x + 1i), Conj(x * 1i), polyroot(x), fft(x), convolve(x, y),
  # Sums and extremes
  sum(x), prod(x), min(x), max(x), range(x), all(x > 0.1), any(x > 0.9), cumsum(x), cumprod(x),
  cummax(x), cummin(x), pmin(x, 0.5), pmax(x, 0.5), which(x > 0.5), which.min(x), which.max(x),
  max.col(x, "first"), colSums(x), rowSums(x), colMeans(x), rowMeans(x),
  rowsum(x, g[seq_len(NROW(x))]), marginSums(x, 1), proportions(x), prop.table(x), diff(x),
  diffinv(x),
  # Statistics
  mean(x), weighted.mean(x, y), median(x), quantile(x), fivenum(x), IQR(x), mad(x), var(x), sd(x),
  cov(x, y), cor(x, y), cov2cor(s), cov.wt(x), scale(x), summary(x), ave(x, g), dist(x),
  mahalanobis(x, b, a), cut(x, c(0, 0.5, 1)), findInterval(x, c(0.3, 0.6)), table(x > 0.5),
  tabulate(ceiling(3 * x)), ecdf(x)(0.5), density(x, n = 8), t.test(x), wilcox.test(x),
  cor.test(x, y), prcomp(x), poly(x, 2), lm.fit(cbind(x), g[seq_len(NROW(x))]), approx(x, n = 4),
  spline(x, n = 4), lowess(x), runmed(x, 3), filter(x, c(0.5, 0.5)), acf(x, plot = FALSE), lag(x),
  embed(x, 2), toeplitz(x), pretty(x), jitter(x), sample(x), rnorm(3, x), dnorm(x), pnorm(x),
  qnorm(x), dlogis(x), plogis(x), qlogis(x), dgamma(x, 2), pgamma(x, 2), qgamma(x, 2),
  dbinom(1, 3, x), pbinom(1, 3, x), qbinom(x, 3, 0.5),
  # Order and sets
  sort(x), sort_by(x, y), order(x), sort.list(x), rank(x), rev(x), unique(x), duplicated(x),
  anyDuplicated(x), is.unsorted(x), match(x, y), is.element(x, y), union(x, y), intersect(x, y),
  setdiff(x, y), setequal(x, y), rle(x > 0.3),
  # Joining and parts
  c(x, x), append(x, 0, 2), cbind(x, 1), rbind(x, 1), rep(x, 2), rep_len(x, 15), rep.int(x, 2),
  seq(x[1], x[3], length.out = 4), seq_along(x), head(x, 2), tail(x, 2), split(x, g),
  `split<-`(x * 2, g, value = list(1, 2, 3)), unsplit(split(x, g), g),
  subset(x, y[seq_len(NROW(x))] > 1), replace(x, 2, 0), ifelse(x > 0.5, x, 0), unlist(list(x, x)),
  na.omit(x), na.exclude(x), na.fail(x), `is.na<-`(x * 2, 2), `length<-`(x, 4), combn(x, 2),
  expand.grid(x, b), asplit(x, 1),
  # Shapes
  length(x), lengths(x), NROW(x), NCOL(x), nrow(s), ncol(s), dim(s),
  `dim<-`(x, c(2, length(x) / 2)), t(x), aperm(x), drop(t(x)), matrix(x, 2), array(x, c(2, 3, 2)),
  row(x), col(x), slice.index(x, 1), lower.tri(x), upper.tri(x), diag(x), `diag<-`(s * 2, b),
  unname(x), relist(rev(x), x), xtfrm(x), labels(x), type.convert(x, as.is = TRUE),
  margin.table(x, 1),
  # Linear algebra
  crossprod(x), tcrossprod(x), outer(x, x), kronecker(x, a), solve(s), chol(s), chol2inv(s), det(s),
  determinant(s), backsolve(s, b), forwardsolve(s, b), qr(x), qr.solve(s, b), svd(x), eigen(s),
  norm(s, "F"), kappa(s), rcond(s), isSymmetric(s),
  # Functions of functions
  apply(x, 1, sum), sweep(x, 1, y[seq_len(NROW(x))]), lapply(x, exp), sapply(x, exp),
  vapply(x, exp, 0), mapply(`*`, x, y), Map(`*`, x, y), tapply(x, g, mean),
  by(x, g[seq_len(NROW(x))], sum), aggregate(x, list(g[seq_len(NROW(x))]), sum), Reduce(`+`, x),
  Filter(function(e) e > 0.5, x), Position(function(e) e > 0.7, x), Find(function(e) e > 0.7, x),
  do.call(rbind, list(x, x)), replicate(2, x), simplify2array(list(x, x)),
  Vectorize(function(e) e^2)(x),
  # Tests
  is.na(x), is.nan(x), is.finite(x), is.infinite(x), anyNA(x), complete.cases(x), is.numeric(x),
  is.matrix(x), is.array(x), isTRUE(x[1] > 0), isFALSE(x[1] < 0), all.equal(x, x * 1),
  # Conversions
  as.numeric(x), as.integer(9 * x), as.logical(x), as.complex(x), as.vector(x), as.matrix(x),
  as.array(x), as.list(x), as.data.frame(x), data.frame(x), data.matrix(x), as.table(x), ts(x),
  as.ts(x), factor(x > 0.5), as.character(floor(9 * x)), format(x, digits = 1), formatC(x),
  prettyNum(floor(9 * x)), toString(floor(9 * x)), paste(floor(9 * x)), sprintf("%.1f", x)
)

# More calls: with the tensor as a later argument, and with other arguments.
later_calls <- alist(
  c(1, x), c(NULL, x), append(b, x), cbind(1, x), rbind(1, x), unlist(list(1, x)), max(0, x),
  min(1, x), sum(1, x), prod(2, x), range(0, x), any(FALSE, x > 0.5), all(TRUE, x > 0.5),
  pmax(0.5, x), pmin(0.5, x), ifelse(y > 1, x, 0), ifelse(y > 1, 0, x), replace(y, 1, x[1]),
  y[x > 0.5], `[<-`(y, 1, x[1]), log(2, x), atan2(1, x), a %*% s, crossprod(a, s), tcrossprod(a, s),
  solve(a, s), backsolve(a, s), outer(b, x), outer(b, x, "+"), kronecker(a, x), weighted.mean(y, x),
  scale(a, s[1, ], FALSE), sweep(a, 2, s[1, ]), sweep(s, 2, s[1, ]), quantile(y, x), cor(y, x),
  mahalanobis(b, b * 2, s), dnorm(1, x), dnorm(1, 0, x), seq(0, x[1], length.out = 3),
  seq(0, 2, by = x[1]), rep(1, ceiling(3 * x[1])), match(y, x), union(y, x), split(y, x > 0.5),
  sapply(1:3, function(i) x[i]^2), sapply(b, function(e) e * x), mapply(`*`, y, x),
  apply(a, 1, function(row) row * x[1]), tapply(y, g, function(e) sum(e) * x[1]),
  ave(y, g, FUN = function(e) e * x[1]), Reduce(`+`, b, x[1], accumulate = TRUE),
  outer(b, b, function(i, j) i * j * x[1]), matrix(c(x[1], 0, 0, x[2]), 2), diag(x[1], 2),
  optimize(function(p) (p - x[1])^2, 0:1)$minimum, stack(list(p = x, q = x))
)

argument_calls <- alist(
  pmax(0.5, x), pmin(x, y - 1, rev(x)), pmax(x, NA, na.rm = TRUE), pmax(x[1], b / 4), pmin(x),
  log(x, 3), log(base = 3, x), round(300 * x + 0.1, -1), sum(x, 1, x), max(x, 0.7), min(x, y - 1),
  range(x, NA, na.rm = TRUE), range(x, Inf, finite = TRUE), sum(x, na.rm = TRUE),
  mean(x, trim = 0.2), mean(x, 0.5), mean(x, na.rm = TRUE), median(x[-1]), median(x, na.rm = TRUE),
  quantile(x, c(0.13, 0.9), na.rm = TRUE), quantile(x, 0.3, type = 1), quantile(x, 0.5, type = 2),
  quantile(x, 0.3, type = 3), quantile(x, 0.3, type = 6), quantile(x, 0.3, type = 8),
  weighted.mean(x), weighted.mean(x, x), weighted.mean(x, y, na.rm = TRUE), sort(x, TRUE),
  sort(x, na.last = TRUE), sort(x, decreasing = TRUE, na.last = FALSE), x[order(x)], order(g, x),
  order(x, decreasing = TRUE), unique(c(x, x)), unique(rbind(x, x), fromLast = TRUE),
  unique(cbind(x, x), MARGIN = 2), rep(x, each = 2), rep(x, g), rep(x, length.out = 5),
  rep(x, times = 2, each = 3), rep(x, each = 2, length.out = 7), rep(x, 0), `length<-`(x, 14),
  c(x, 2, NULL, TRUE), c(x, NA), c(x, 1i), c(list(x, 1), recursive = TRUE), append(x, x, 0),
  cbind(x, x), cbind(x, y, NULL, numeric()), rbind(x, y), rbind(x[1], b), cbind(s, b, a),
  head(x, -1), tail(x, -1), head(x, c(2, -1)), tail(x, c(NA, 2)), head(x, 0), tail(x, 99),
  diff(x, 2), diff(x, differences = 2), diff(x, 9), diffinv(x, 2), diffinv(x, 2, 2),
  diffinv(x, xi = head(x, 1)), split(x, list(g, y > 1), drop = TRUE), scale(x, FALSE),
  scale(x, scale = FALSE), scale(s, b, s[1, ]), attr(scale(x), "scaled:center"),
  attr(scale(x), "scaled:scale"), rowsum(s, c(2, 1, 2), reorder = FALSE), seq(x),
  seq(x[1], by = x[2], length.out = 3), solve(s, b), solve(s, a), solve(s, s[, 1]),
  determinant(-s, FALSE), crossprod(x, y), tcrossprod(x, y), crossprod(s, b), tcrossprod(b, s),
  outer(x, b, "-"), outer(x, x, function(p, q) exp(p - q)), apply(x, 2, range), apply(x, 1:2, exp),
  apply(x, 2:1, function(e) c(e, 1)), apply(x, 1, sum, simplify = FALSE), apply(x, -1, mean),
  apply(x, 1, function(row) row[row > 0.5]), sapply(x, function(e) c(e, 1)),
  sapply(list(x, x), identity, simplify = "array"), sapply(x, exp, simplify = FALSE),
  tapply(x, list(g, y > 1), sum), tapply(x, g, range), Reduce(`*`, x, accumulate = TRUE),
  ifelse(x > 0.5, 1, 0), ifelse(x > 0.5, "high", "low"), ifelse(is.na(x), 0, x), mad(x, 0.5),
  fivenum(c(x, NA)), subset(x, x[seq_len(NROW(x))] > 0.5)
)
