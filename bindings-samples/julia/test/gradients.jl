# A gradient is never dropped unasked: what Julia does with a recorded tensor is differentiable, or
# an error that names `detach`.

using Printf: @sprintf

slope(f, x) = Array(only(gradient(f, x)))

@testset "a ridge penalty reaches the penalised answer" begin
    X, y = [1.0 2; 3 1; 0 1], [1.0, 2, 3]
    w = Tensor(zeros(2); requires_grad=true)
    for _ in 1:300
        w.grad = nothing
        (sum(abs2, X * w - y) + 2sum(abs2, w)).backward()
        no_grad(() -> w .-= 0.03 .* w.grad)
    end
    @test w ≈ (X'X + 2I) \ X'y
end

@testset "what would read a recorded tensor's numbers is refused" begin
    w = Tensor([1.0, 2.0]; requires_grad=true)
    for f in (collect, Vector, Vector{Float32}, x -> convert(Array, x), x -> Float64(sum(x)),
              x -> zeros(2) .= x, x -> zeros(2) .+= 2 .* x, x -> copyto!(zeros(2), x),
              x -> (zeros(2)[1] = x[1]), x -> push!([0.0], sum(x)), x -> Float64[a for a in x],
              x -> map(a -> (b::Float64 = a; b), x), x -> map(a -> [a], x), x -> sqrt(diagm(x)))
        @test_throws "detach" f(w)
        @test !(outcome(() -> f(detach(w))) isa Exception)
        @test !(outcome(() -> no_grad(() -> f(w))) isa Exception)
    end
    @test Array(w) == [1, 2] && sum(w)[] === sum(w).item() === 3.0
    @test @sprintf("%.1f", sum(w)) == "3.0" && !isnan(sum(w)) && round(Int, sum(w)) === 3
end

@testset "iteration keeps the gradient and the shape" begin
    @test slope(w -> sum(v^2 for v in w), [1.0, 2]) == [2, 4]
    @test slope(w -> ((a, b) = w; a * b), [3.0, 5]) == [5, 3]
    @test slope(w -> sum(Tensor([w[2], 2w[1], 7])), [3.0, 5]) == [2, 1]
    x = Tensor([1 2; 3 4])
    @test [2a for a in x] == [a + b for (a, b) in zip(x, x)] == [2 4; 6 8]
    @test [i for (i, _) in enumerate(x)] == [1 3; 2 4]
end

leaky(x::Real) = x > 0 ? x : x / 10
safe_log(x::AbstractFloat) = x > 0 && log(x) < 1 ? log(x) : zero(x)
halvings(x) = (while x > 1; x /= 2; end; x)

@testset "a function of one's own runs once for each element, and keeps the gradient" begin
    x = [-2.0 0; 2 5]
    @test slope(w -> sum(leaky.(w)), x) == [0.1 0.1; 1 1]
    @test slope(w -> sum(safe_log, w), x) == [0 0; 0.5 0]
    @test slope(w -> sum(map(halvings, w)), x) == [1 1; 0.5 0.125]
    @test slope(w -> sum(((a, n) -> a^n).(w, [1, 2])), x) == [1 1; 4 10]
    @test slope(w -> sum(a -> torch.relu(a), w), x) == [0 0; 1 1]
    @test slope(w -> sum(a -> sum(a .* Tensor([1.0, 2.0])), w), x) == fill(3, 2, 2)
    @test slope(a -> sum((v -> a * v + a^2).(Tensor(x))), 3.0)[] == 5 + 4 * 6
    @test slope(w -> sum(only(gradient(u -> sum(a -> a^3, u), w))), x) == 6x
    @test slope(w -> (total = 0.0; sum(map(a -> total += a, w))), x) == [4 2; 3 1]
    @test slope(w -> (total = 0.0; map(a -> total += a^2, w); total), x) == 2x
    @test slope(w -> sum(a -> sum(b -> a * b, w), w), x) == fill(2sum(x), 2, 2)
    for requires_grad in (false, true)
        w, calls = Tensor(Float32.(x); requires_grad), 0
        @test agrees((a -> a * (calls += 1)).(w), Float32[-2 0; 4 20]) && calls == 4
        @test allunique((a -> 0a + rand()).(w))
        @test agrees((a -> 0.5a).(w), x / 2) && agrees((a -> a > 1).(w), x .> 1)
        @test string.(w) == ["-2.0" "0.0"; "2.0" "5.0"]
        @test size(map(leaky, w[1:0, :])) == (0, 2)
        @test_throws DomainError (a -> 1 + sqrt(a)).(w)
    end
end

@testset "gradient follows its arguments' structure, and changes no grad" begin
    w = Tensor([1.0, 2.0]; requires_grad=true)
    found = gradient((p, n, unused) -> n * sum(p.weights[1] .^ 2) + p.bias,
                     (weights=[w], bias=1), 3, Dict("a" => ones(2)))
    @test found == ((weights=[[6, 12]], bias=1), 5, Dict("a" => [0, 0])) && w.grad === nothing
    @test gradient((a, b) -> dot(a, 2b) + sum(w), w, w) == ([2, 4], [2, 4])
    @test no_grad(() -> gradient(norm, [3, 4])) == ([0.6, 0.8],)
    @test gradient(_ -> 1, [1.0]) == ([0],)
    @test_throws "real number" gradient(identity, w)
    @test_throws "not a String" gradient(identity, "w")
end

@testset "a gradient has a history only if it depends on something recorded" begin
    @test !only(gradient(x -> sum(x .^ 3), [1.0, 2.0])).requires_grad
    w = Tensor([1.0, 2.0]; requires_grad=true)
    sum(only(gradient(x -> sum(w .* x .^ 2), [3.0, 4.0]))).backward()
    @test w.grad == [6, 8]
end
