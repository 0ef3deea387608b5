# The calls of the sweep, under the heading that docs/julia.md lists them by.
#
# `x` and `y` are vectors, and then matrices. `v` and `w` are vectors of 3, `A` and `B` are 3×3, `M`
# is 4×3, and `s` and `t` are numbers. All elements are between 0.1 and 0.9. A call counts for its
# outermost function, or for the name before `=>`.

const ELEMENTWISE = [
    :abs, :abs2, :sign, :angle, :inv, :sqrt, :cbrt, :fourthroot, :exp, :exp2, :exp10, :expm1, :log,
    :log2, :log10, :log1p, :sin, :cos, :tan, :sec, :csc, :cot, :asin, :acos, :atan, :acot, :sinh,
    :cosh, :tanh, :sech, :csch, :coth, :asinh, :atanh, :asech, :acsch, :sind, :cosd, :tand, :secd,
    :cscd, :cotd, :asind, :acosd, :atand, :acotd, :sinpi, :cospi, :tanpi, :sinc, :cosc, :deg2rad,
    :rad2deg, :mod2pi, :cis, :cispi, :floor, :ceil, :round, :trunc, :significand, :exponent,
    :nextfloat, :prevfloat, :isnan, :isinf, :isfinite, :isinteger, :signbit, :real, :imag, :conj,
    :float]

const BINARY = [:max, :min, :mod, :mod1, :rem, :div, :fld, :cld, :hypot, :copysign, :flipsign,
                :atan, :log, :<, :<=, :>, :>=, :(==), :!=, :isless, :isequal, :isapprox, :cmp]

const SWEEP = [
"Numbers, and with dots" => Any[
    (:($f => ($f.(x), $f(s))) for f in ELEMENTWISE)...,
    (:($f => ($f.(x .+ 1), $f(s + 1))) for f in (:acosh, :asec, :acsc, :acoth))...,
    (:($f => ($f.(x, y), $f(s, t), $f(s, 0.4))) for f in BINARY)...,
    quote
        clamp => (clamp.(x, 0.3, 0.7), clamp(s, 0.3, t)); ifelse => ifelse.(x .> 0.5, x, -y)
        muladd(A, v, w); muladd(s, t, 2); fma => fma.(x, y, 2.0); ldexp => ldexp.(x, 2)
        sincos(s); minmax(s, t); modf(s); frexp(s); divrem(s, t); fldmod(s, t); complex(x); reim(x)
        round(Int, 9s); round => round.(x; digits=1); round => round.(Int, 9x); evalpoly(s, v)
        evalpoly(s, (1, 2, 3)); one(A); one(s); zero(x); oneunit(s); oftype(s, 2); iszero(x)
        isone(A); isreal(x); rem2pi(s, RoundNearest); range(s, 1; length=3); LinRange(s, t, 3)
    end],
"Operators" => quote
    x + y; x - y; -x; s * x; A * v; A * B; v' * w; v' * A * w; (2v') * w; v * w'; M * A; x / s
    A / B; v' / A; A \ v; A \ B; M \ M[:, 1]; s \ x; A^2; A^-1; s^t; 2^s; inv(A); exp(A); cos(A)
    sin(A); cosh(A); sinh(A); A + I; A + s * I; I - A; A * 2I; x == y; x ≈ y; adjoint(x)
    transpose(x); adjoint(v'); [1 2 3] * A; [1, 2, 3]' * v
end,
"Reductions" => quote
    sum(x); sum(x; dims=1); sum(abs2, x); sum(abs2, x; dims=2); sum(x; init=1.0)
    sum(a -> a > 0.5 ? a^2 : -a, x); sum(a^2 for a in x); sum(a * b for (a, b) in zip(x, y))
    prod(x); prod(x; dims=2); prod(exp, x); maximum(x); maximum(abs, x); maximum(x; dims=1)
    minimum(x); minimum(x; dims=2); minimum(a -> -a, x); extrema(x); extrema(sin, x)
    reduce(+, x); reduce(max, x; dims=1); reduce((a, b) -> a + b + a * b, x); foldl(-, x)
    foldr(-, x); mapreduce(abs2, +, x); mapreduce(*, +, x, y); mapreduce(sin, *, x; dims=1)
    mapfoldl(sin, -, x); mapfoldr(sin, -, x); any(>(0.5), x); any(x .> 0.5; dims=1); all(>(0), x)
    count(>(0.5), x); count(x .> 0.5; dims=1); cumsum(x); cumsum(x; dims=2); cumprod(v)
    cumprod(x; dims=1); accumulate(+, x); accumulate(max, x; dims=1); accumulate(-, x)
    accumulate((a, b) -> 0.9a + b, v; init=0.0); diff(v); diff(A; dims=2); map(sqrt, x)
    map(+, x, y); map(a -> a * s, x); map(sum, eachcol(A)); broadcast((a, b) -> a^b, v, A)
    mapslices(sum, A; dims=1); mapslices(reverse, A; dims=2)
end,
"Searching and sorting" => quote
    argmax(x); argmax(x; dims=1); argmax(sin, x); argmin(x); findmax(x); findmax(x; dims=1)
    findmin(x); findmin(cos, x); findall(>(0.5), x); findall(x .> 0.5); findfirst(>(0.5), x)
    findlast(>(0.5), x); findnext(>(0.2), v, 2); findprev(>(0.2), v, 2); filter(>(0.5), x); sort(x)
    sort(A; dims=1, rev=true); sort(v; by=cos); sort(A; dims=2, by=-); sortperm(v); issorted(v)
    sortslices(A; dims=1); partialsort(v, 2); partialsort(v, 1:2); partialsortperm(v, 1:2)
    searchsorted(sort(v), 0.5); searchsortedfirst(sort(v), s); searchsortedlast(sort(v), 0.5)
    insorted(0.5, sort(v)); unique([x; x]); unique([A A]; dims=2); allunique(x); allequal(x)
    in(x[2], x); indexin(v, [w; v]); union(v, w); intersect(v, [w; v]); setdiff([w; v], v)
    symdiff(v, w); issubset(v, [w; v]); isdisjoint(v, w); issetequal(v, reverse(v))
    replace(x, 0.0 => 1.0); invperm(sortperm(v)); isperm(round.(Int, 3v))
end,
"Shapes" => quote
    size(x); length(x); ndims(x); isempty(x); eltype(x); axes(x); eachindex(x); keys(x)
    firstindex(x); lastindex(x); checkbounds(Bool, x, 4); strides(v); first(x); first(x, 2); last(x)
    last(x, 2); only(v[1:1]); getindex(x, 2); getindex(A, [2, 1], 2:3); getindex(x, x .> 0.5)
    get(x, 2, 0.0); view(A, :, 2); view(x, 2:3); selectdim(A, 2, 1); reshape(x, 1, :); vec(x)
    dropdims(sum(A; dims=1); dims=1); insertdims(x; dims=1); permutedims(x); permutedims(A, (2, 1))
    reverse(x); reverse(x; dims=1); reverse(v, 1, 2); circshift(x, 1); circshift(A, (1, -1))
    rotl90(M); rotr90(M); rot180(M); repeat(x, 2); repeat(x, 1, 2); repeat(A; inner=(2, 1))
    vcat(x, y); vcat(v, 1.0, s); vcat(1, s); hcat(x, y); hcat([1, 2, 3], A); cat(x, y; dims=3)
    cat(A, B; dims=(1, 2)); hvcat => [A v; w' 1]; hvcat => [1 0; 0 s]; hvncat => [x;; y]
    hvncat => [x;;; y]; hvncat => [s; t;; 1; 2]; hvncat => [s t;;; 1 2]; hvncat => [A v;;; B w]
    hvncat => [v; w;; [w; v]]; stack([x, y]); stack((x, y); dims=1); stack(reverse, eachcol(A))
    eachcol => sum(norm, eachcol(M)); eachrow => norm.(eachrow(M)); copy(x); collect(x)
    eachslice => stack(eachslice(M; dims=1)); similar => size(similar(x, 2, 2)); deepcopy(2x)
    enumerate => stack([i * a for (i, a) in enumerate(x)]); pairs => sum(last, pairs(x))
    zip => stack([a * b for (a, b) in zip(x, y)]); iterate => stack([a^2 for a in x]); Tuple(v)
end,
"In place" => quote
    fill!(copy(x), s); copy!(copy(x), y); copyto!(copy(A), v); setindex!(copy(x), s, 2)
    setindex!(copy(A), v, :, 1); map!(sin, copy(x), y); broadcast!(*, copy(x), x, y); sort!(copy(v))
    reverse!(copy(x)); clamp!(copy(x), 0.3, 0.7); conj!(copy(x)); cumsum!(copy(v), w)
    cumprod!(copy(v), w); circshift!(copy(x), y, 1); permute!(copy(v), [2, 3, 1])
    invpermute!(copy(v), [2, 3, 1]); permutedims!(copy(A), B, (2, 1)); sum!(copy(v), A)
    prod!(copy(v), A); maximum!(copy(v), A); minimum!(copy(v), A); accumulate!(+, copy(v), w)
    push!(copy(v), s); append!(copy(v), w); deleteat!(copy(v), 1); filter!(>(0.5), copy(v))
    mul!(copy(v), A, w); mul!(copy(v), A, w, 2, s); lmul!(s, copy(x)); rmul!(copy(x), s)
    ldiv!(lu(A), copy(v)); rdiv!(copy(x), s); axpy!(s, x, copy(y)); axpby!(s, x, t, copy(y))
    normalize!(copy(x)); triu!(copy(A)); tril!(copy(A), -1); transpose!(copy(A), B)
    adjoint!(copy(A), B); rotate!(copy(v), copy(w), 0.6, 0.8); mean!(copy(v), A)
end,
"LinearAlgebra" => quote
    dot(x, y); dot(v, A, w); dot([1, 2, 3], v); cross(v, w); kron(x, y); kron(A, v); norm(x)
    norm(x, 1); norm(x, Inf); norm(x, 3); norm(s); normalize(x); normalize(v, 1); opnorm(M)
    opnorm(M, 1); cond(A); cond(A, 1); condskeel(A); tr(A); det(A); logdet(A'A); logabsdet(A)
    pinv(M); pinv(v); rank(M); nullspace(M'); diag(M); diag(A, 1); diagview(A); diagind(A); diagm(v)
    diagm(1 => v, 0 => w); triu(M); tril(M, -1); hermitianpart(A); issymmetric(A); ishermitian(A)
    isposdef(Symmetric(A'A)); istriu(A); istril(A); isdiag(A); Diagonal(v); Diagonal(A)
    Diagonal => Diagonal(v) \ A; Symmetric(A); Symmetric(A, :L); Hermitian(A); UpperTriangular(A)
    LowerTriangular => LowerTriangular(A) \ v; UnitUpperTriangular(A); UnitLowerTriangular(A)
    Tridiagonal(A); SymTridiagonal(Symmetric(A)); Bidiagonal(A, :U); UpperHessenberg(A)
    cholesky => cholesky(Symmetric(A'A + I)).U; cholesky => cholesky(Symmetric(A'A + I)) \ v
    cholesky => logdet(cholesky(Symmetric(A'A + I))); cholesky => inv(cholesky(Symmetric(A'A + I)))
    lu => (lu(A)...,); lu => lu(A).P * A; lu => lu(A) \ B; issuccess(lu(A)); qr => qr(M).R
    qr => Matrix(qr(M).Q); qr => qr(A).Q * B; qr => qr(M) \ M[:, 1]; svd => (svd(M)...,)
    svd => svd(A) \ v; svdvals(M); eigen => map(abs2 ∘ first, (eigen(Symmetric(A))...,))
    eigvals(Symmetric(A)); eigvecs => eigvecs(Symmetric(A)) .^ 2; eigmax(Symmetric(A))
    eigvecs(A + diagm([0, 3, 6])); eigmin(Symmetric(A)); eigvals(A)
    lq => lq(A).L; schur => schur(A).T; hessenberg => Matrix(hessenberg(A).H)
    bunchkaufman => bunchkaufman(Symmetric(A)) \ v; factorize => factorize(A) \ v; lyap(A, B)
    sylvester(A, B, A); givens => givens(v, 1, 2)[2]
end,
"Statistics" => quote
    mean(x); mean(x; dims=1); mean(abs2, x); mean([x, y]); var(x); var(x; dims=1, corrected=false)
    var(x; mean=s); varm(x, s); std(x); std(M; dims=2); stdm(x, 0.5); median(x); median(M)
    median(M; dims=1); middle(x); middle(s, t); quantile(v, 0.3); quantile(vec(M), [0.1, 0.8])
    cov(x); cov(x, y); cov(M; dims=2); cov(A, v); cor(x); cor(x, y); cor(M; dims=2)
end]
