# Dots and operators, against Julia's own arrays.

const DOTTED_TYPES = (Bool, UInt8, Int8, Int32, Int64, Float32, Float64, ComplexF32)

random_element(rng, T) =
    T <: Real && rand(rng) < 0.1 && T <: AbstractFloat ? T(rand(rng, (NaN, Inf, 0))) :
    T == Bool ? rand(rng, Bool) : T <: Unsigned ? T(rand(rng, 1:200)) :
    T <: Integer ? T(rand(rng, (-7, -2, -1, 1, 2, 3, 5))) : 3randn(rng, T)

function random_operand(rng, sizes)
    T = rand(rng, DOTTED_TYPES)
    own_sizes = Tuple(rand(rng) < 0.3 ? 1 : n for n in sizes[1:rand(rng, 0:length(sizes))])
    return reshape(T[random_element(rng, T) for _ in 1:prod(own_sizes)], own_sizes)
end

"`f.(operands...)` one element at a time, which spares compiling a loop for each mix of types."
function by_element(f, operands::Vector)
    sizes = ntuple(dim -> maximum(size(x, dim) for x in operands), maximum(ndims, operands))
    pick(x, index) = x[(min(index[dim], size(x, dim)) for dim in 1:ndims(x))...]
    elements = Any[f((pick(x, i) for x in operands)...) for i in vec(CartesianIndices(sizes))]
    return reshape(Vector{typeof(first(elements))}(elements), sizes)
end

@testset "dots give Julia's size, type and values, or an error" begin
    rng = Xoshiro(5)
    unary = Any[-, abs, abs2, sqrt, exp, log, sin, tanh, floor, round, inv, conj, real, imag, isnan,
                !, ~, float, Float32]
    binary = Any[+, -, *, /, ^, ==, !=, <, >=, max, min, mod, rem, fld, div, &, |, xor, atan, hypot]
    answered = 0
    for _ in 1:600
        count = rand(rng, (1, 2, 2, 2))
        f, sizes = rand(rng, count == 1 ? unary : binary), rand(rng, 1:3, 3)
        operands = Any[random_operand(rng, sizes) for _ in 1:count]
        given = Any[Tensor(x) for x in operands]
        if count == 2 && rand(rng, Bool)
            host = rand(rng, 1:2)
            given[host] = ndims(operands[host]) == 0 ? operands[host][] : operands[host]
        end
        expected = outcome(() -> by_element(f, operands))
        actual = outcome(() -> broadcast(f, given...))
        expected isa Union{MethodError,DomainError} && @test actual isa Exception
        (expected isa Exception || actual isa Exception) && continue
        answered += 1
        @test agrees(actual, expected) || error("$f on $operands gave $actual")
    end
    @test answered > 400
end

@testset "operands of one type, and a number on either side, give what Julia does" begin
    rng = Xoshiro(6)
    for T in (Bool, Int64, Float32), f in Any[+, -, *, /, ^, <, ==, &, xor]
        T == Bool && f === (^) && continue  # libtorch has no such kernel
        x, y = (T[random_element(rng, T) for _ in 1:6] for _ in 1:2)
        for operands in (Any[x, y], Any[x, fill(y[1])], Any[x, 3], Any[3, x], Any[x, 0.5f0])
            expected = outcome(() -> by_element(f, operands))
            actual = outcome(() -> broadcast(f, (z isa Array ? Tensor(z) : z for z in operands)...))
            @test (expected isa Exception ? actual isa Exception : agrees(actual, expected)) ||
                  error("$f on $operands gave $actual")
        end
    end
end

@testset "updates with dots give what Julia does, in overlapping memory too" begin
    matrix = Float32[1 -2; 4 5]
    for f in (m -> m .+= 2m, m -> m .-= m', m -> m .*= m, m -> m ./= 4, m -> m .*= 0.1,
              m -> m .-= m[1, :], m -> m .= m', m -> m[m .> 1] .= 7, m -> view(m, :, 1) .*= 3)
        array, tensor = copy(matrix), Tensor(copy(matrix))
        @test agrees(copy(f(tensor)), copy(f(array))) && tensor == array
    end
    mask, whole = Tensor([true true; false false]), Tensor([1, 2])
    @test repr(mask[mask'] .= false) == "tensor([False, False])"
    @test mask == [false true; false false]
    @test_throws InexactError whole ./= 2
    x = Tensor([2.0, 3.0]; requires_grad=true)
    y = x .+ 1
    sum(y .*= x).backward()
    @test x.grad == [5, 7]
end

@testset "whole expressions, and assignment with dots" begin
    matrix, column = Float32[1 -2 3; 4 5 -6], Float32[10, 20]
    for f in ((m, c) -> m .* m .+ c ./ 2, (m, c) -> (@. 2m^2 + m * c * m - sqrt(2)),
              (m, c) -> m .* 2.5, (m, c) -> ifelse.(m .> 0, c, 0f0), (m, c) -> clamp.(m, -1, 2),
              (m, c) -> m .^ -1, (m, c) -> m .+ (1:2) .* 2, (m, c) -> 1 .- m, (m, c) -> Int.(m),
              (m, c) -> c .* c', (m, c) -> (copy(m) .-= c .* 0.5), (m, c) -> (similar(m) .= c),
              (m, c) -> fill!(zero(m), 3), (m, c) -> m' * c, (m, c) -> c * c',
              (m, c) -> 2m - m / 4 + -m, (m, c) -> (m * m')^2, (m, c) -> (m * m') \ c,
              (m, c) -> inv(m * m'), (m, c) -> [m c; m c], (m, c) -> m' * [1, 2],
              (m, c) -> ifelse.(m .> 0, m, -m), (m, c) -> Int.(m .> 0), (m, c) -> 2 ./ m)
        @test agrees(f(Tensor(matrix), Tensor(column)), f(matrix, column))
    end
    tensor = Tensor(matrix)
    @test (zeros(2, 3) .= tensor .+ 1) == matrix .+ 1
    @test (Tensor([16_777_217]) .== 16_777_216f0) == [false]
    @test (Tensor([0.1f0]) .== 0.1) == [false]
    @test isempty(Tensor(Int[]) .> 0.5)
    @test_throws "exactly" Tensor([1, -2^53 - 1]) .< 0.5
    @test_throws "exactly" Tensor([0.5]) .< 2^53 + 1
    @test (Tensor([1]; dtype="bfloat16") .* 2.5).dtype == "bfloat16"
    @test Float32.(Tensor([1]; dtype="bfloat16")).dtype == "float32"
    @test_throws InexactError UInt8.(Tensor(Int8[-1]))
    @test tensor == copy(tensor) != vec(tensor) && (nan = Tensor([NaN]); nan != nan)
    @test tensor == matrix && tensor ≈ matrix && tensor != vec(matrix) && sum(tensor) < 6
    @test Dict(tensor => 1)[copy(tensor)] == 1
    @test_throws DimensionMismatch tensor .+ Tensor([1, 2, 3])
    @test_throws DimensionMismatch tensor + Tensor(Float32[1, 2, 3])
    @test_throws DimensionMismatch Tensor(column) * Tensor(column)
    @test_throws DomainError sqrt.(torch.full([2^18], -1.0))
    @test agrees(acosh.(Tensor(fill(1.2 - 0.3im, 9))), acosh.(fill(1.2 - 0.3im, 9)))
    @test mean([Tensor(UInt8[200]), Tensor(UInt8[100])]) == [150]
    @test_throws DomainError logdet(Tensor([0 1; 1 0]))
    @test isnan(log(Tensor(NaN))) && norm(Tensor(Float32[3f30, 4f30])) ≈ 5f30
    @test Tensor([1, 2]) .* Ref(Tensor([1, 10])) == [[1, 10], [2, 20]]
    @test_throws "can't be joined" [[tensor]; tensor]
    @test_throws InexactError [Tensor(UInt8[1]); Tensor(Int8[-1])]
    @test_throws "for each element" tensor .+ rand.()
end

@testset "many tensors join as arrays do" begin
    for sizes in ((), (2,), (2, 3))
        arrays = [fill(i, sizes) .+ reshape(1:prod(sizes), sizes) |> collect for i in 1:300]
        tensors = map(Tensor, arrays)
        for f in (parts -> vcat(parts...), parts -> hcat(parts...), stack,
                  parts -> cat(parts[1:3]...; dims=3), parts -> stack(parts; dims=1))
            @test agrees(f(tensors), f(arrays))
        end
        @test reduce(vcat, tensors) == vcat(arrays...) && reduce(hcat, tensors) == hcat(arrays...)
    end
    @test_throws ArgumentError stack([Tensor([1])]; dims=-1)
end

@testset "gradients flow through dots" begin
    x = Tensor([1.0, 2.0]; requires_grad=true)
    sum(exp.(x .* x) .* [1 2]).backward()
    @test x.grad ≈ 6 .* [1, 2] .* exp.([1, 4])
end
