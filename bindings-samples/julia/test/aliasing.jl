# A write arrives or fails, whatever a tensor's strides are.

row_major(array) = Tensor(array).contiguous().clone()

@testset "what shares memory with an Array shares it with a tensor" begin
    views = Any[vec, x -> reshape(x, 1, :), x -> reshape(x', 3, 3), x -> view(vec(x), 2:5),
                x -> vec(reshape(x, 1, 9)'), transpose, x -> view(x, :), x -> view(x, 2:3), real,
                x -> eachcol(x)[2], x -> selectdim(x, 1, 2), x -> permutedims(vec(x)), diagview,
                float, x -> vec(view(x, 1:2, 1:2)), x -> dropdims(reshape(x, 9, 1); dims=2)]
    writes = Any[y -> y .= 7, y -> y[2] = -1, y -> y[[2, 1]] = [-3, -4], y -> y .*= 2,
                 y -> y[y .> 4] .= 0, y -> fill!(y, 1), reverse!]
    for make in (row_major, Tensor ∘ copy), shared in views, write! in writes
        array = reshape(collect(1.0:9.0), 3, 3)
        tensor = make(array)
        part, tensor_part = shared(array), shared(tensor)
        foreach(write!, (part, tensor_part))
        @test Array(tensor) == array
        array .+= 1
        tensor.add_(1)
        @test tensor_part[1] == part[1] && Array(tensor_part) == part
    end
end

@testset "named ops write through a reshaped tensor, and see later writes" begin
    x = torch.zeros(2, 2)
    flat = scope(() -> vec(x))
    flat.narrow(1, 2, 1).fill_(5)
    @test x == [0 0; 5 0]
    torch.add(flat, 1; out=flat)
    torch._foreach_mul_([flat], 2)
    @test x == [2 2; 12 2]
    x.zero_()
    @test torch.cat([flat]) == zeros(4)
    inference_mode() do
        y = torch.zeros(2, 2)
        flat = vec(y)
        flat[2] = 1
        y.add_(1)
        @test y == [1 1; 2 1] && flat == [1, 2, 1, 1]
    end
end

@testset "a reshaped tensor sees a write to the array that it shares" begin
    array = zeros(2, 2)
    flat = vec(Tensor(array)')
    array[1, 2] = 1
    flat[4] = 2
    @test array == [0 1; 0 2] && flat == [0, 1, 0, 2]
end

@testset "gradients pass through a write to a reshaped tensor" begin
    @test gradient([1.0, 2.0]) do w
        x = torch.zeros(2, 2; dtype=Float64)
        flat = vec(x)
        flat[2:3] = w
        x[1, 1] = 3w[1]
        sum(x .* [1 2; 4 8]) + flat[1]
    end == ([10, 2],)
end

@testset "a special matrix follows its argument" begin
    v, x = Tensor([1.0, 2.0]), row_major([1.0 2; 3 4])
    diagonal, symmetric = Diagonal(v), Symmetric(x)
    diagonal[2, 2] = 5
    UpperTriangular(x)[1, 2] = 7
    @test v == [1, 5] && x == [1 7; 3 4] && symmetric == [1 7; 7 4]
    @test_throws "special matrix" diagonal[1, 2] = 1
    @test_throws "special matrix" symmetric[1, 2] = 1
    @test diagonal == [1 0; 0 5] && symmetric == [1 7; 7 4]
end

@testset "assigning into a parameter is in place under no_grad, and otherwise an error" begin
    for write! in Any[w -> w[1, 2] = 0, w -> w[3] = 0, w -> w[[1], [2]] .= 0, w -> w[w .== 2] .= 0,
                      w -> w .= [1 0; 3 4], w -> w .-= [0 2; 0 0], w -> vec(w)[3] = 0,
                      w -> w'[2, 1] = 0, w -> copyto!(w, [1, 3, 0]), w -> w[:] = [1, 3, 0, 4]]
        w = row_major([1.0 2; 3 4]).requires_grad_()
        optimizer = ops.optim.sgd([w]; lr=1.0)
        @test_throws "no_grad" write!(w)
        @test w == [1 2; 3 4]
        no_grad(() -> write!(w))
        sum(w).backward()
        optimizer.step()
        @test w == [0 -1; 2 3] && w.grad_fn === nothing
    end
end
