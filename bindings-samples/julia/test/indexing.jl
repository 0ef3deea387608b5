# `[`, assignment and views, against Julia's own arrays.

"An index for a dimension of size `n`, now and then out of bounds."
function random_index(rng, n)
    position() = rand(rng) < 0.03 ? rand(rng, (-1, 0, n + 1)) : rand(rng, 1:max(n, 1))
    kind = rand(rng, 1:5)
    kind == 1 && return position()
    kind == 2 && return Colon()
    kind == 3 && return position():rand(rng, (1, 1, 2, -1)):position()
    kind == 4 && return Int[position() for _ in 1:rand(rng, 0:3)]
    return rand(rng, Bool, rand(rng) < 0.03 ? n + 1 : n)
end

function random_indices(rng, array)
    kind = rand(rng, 1:12)
    kind <= 2 && return (random_index(rng, length(array)),)
    kind == 3 && return (rand(rng, Bool, size(array)),)
    kind == 4 && return (rand(rng, 1:max(length(array), 1), 2, 2),)
    kind == 5 && return (CartesianIndex(size(array)), 1)
    return map(n -> random_index(rng, n), size(array))
end

as_tensor(index) = index isa Array ? Tensor(index) : index

@testset "reading and writing give what an Array would" begin
    rng = Xoshiro(4)
    for trial in 1:600
        array = rand(rng, -99:99, rand(rng, 0:4, trial % 20 == 0 ? 3 : rand(rng, 1:2))...)
        tensor = rand(rng, Bool) ? Tensor(copy(array)) : Tensor(array).clone().contiguous()
        indices = random_indices(rng, array)
        is_flat = length(indices) < ndims(array) && eltype(indices[1]) != Bool
        given = is_flat || rand(rng, Bool) ? indices : map(as_tensor, indices)
        expected = outcome(() -> array[indices...])
        if expected isa Exception
            @test_throws BoundsError tensor[given...]
            @test_throws BoundsError tensor[given...] .= 0
            continue
        end
        selected = tensor[given...]
        @test agrees(selected, expected)
        selected isa Tensor && selected.zero_()
        @test Array(tensor) == array

        fresh = expected isa Array ? rand(rng, 100:999, size(expected)) : 100
        array[indices...] = fresh
        tensor[given...] = rand(rng, Bool) ? fresh : Tensor(fresh)
        @test Array(tensor) == array
    end
end

@testset "dots repeat values into vectors' places, which may be apart and may repeat" begin
    places = Any[([2, 1, 2], :, [4, 1]), (2, [3, 3], 4:-2:1), ([true, false], 1:2, [2, 2]), (:,)]
    for indices in places, source in Any[7, Tensor(7), [8, 9], fill(5, 1, 2)]
        array = reshape(collect(1:24), 2, 3, 4)
        tensor = Tensor(array).clone().contiguous()
        expected = outcome(() -> array[indices...] .= source isa Tensor ? source[] : source)
        actual = outcome(() -> tensor[indices...] .= source)
        @test (actual isa DimensionMismatch) == (expected isa DimensionMismatch)
        @test Array(tensor) == array
    end
    rows = Tensor([1 2; 3 4; 5 6])
    rows[[3, 1, 2], :] = rows
    @test rows == [3 4; 5 6; 1 2] && first(rows) === 3
    index_base(() -> rows[[1, 3], 2] .= 0, 0)
    @test rows == [3 0; 5 6; 1 0]
end

@testset "one element is read from any kind of tensor" begin
    for T in values(TorchFFI.ELEMENT_TYPES)
        @test Tensor(T[0 0; 1 0])[2, 1] === Tensor(T[1])[] === one(T)
    end
    complex = Tensor([1.0im, 2.0im])
    @test complex.conj()[2] == -2im && torch.imag(complex.conj())[2] == -2
    @test Tensor([1.5, 2.5]; dtype="bfloat16")[2] === 2.5f0
    @test Tensor([1, 2]).expand(3, 2)[4] == 2
    @test_throws TorchError torch.empty(2; device="meta")[1]
end

@testset "end, views and dotted assignment" begin
    array = reshape(collect(1.0:12.0), 3, 4)
    tensor = Tensor(copy(array))
    for x in (array, tensor)
        x[end, begin] = x[end] + x[2, end-1]
        x[x .> 9] .= 0
        x[[1, 3], :] .+= [10, 20]
        x[:, 2:4] = @view x[:, 1:3]
        @views x[2, 1:2:3] .*= -1
        view(x, :, 4) .= view(x, 1, 2:4)
        x[1:2, 1:2] = [1, 2, 3, 4]
    end
    @test Array(tensor) == array
    @test_throws "a tensor's view takes" view(tensor, [1, 2], :)
    @test_throws BoundsError view(tensor, 4, :)
    @test_throws DimensionMismatch tensor[1:2, 1] = 0
    @test_throws DimensionMismatch tensor[1:2, 1:3] = ones(3, 2)
    @test_throws DimensionMismatch tensor[:, 1] .= [1, 2]
    @test_throws ArgumentError tensor[1.0, 1]
    @test_throws ArgumentError tensor[true, 1]
    @test_throws InexactError Tensor([1, 2])[1] = 0.5
    @test_throws InexactError Tensor([1, 2]) .= Tensor([0.5, 1.0])
end

@testset "a tensor of positions is refused where two conventions meet" begin
    x = Tensor([1.0 3 5; 9 4 6])
    for i in (x.argmax(), Tensor([2, 3])), f in (getindex, view, (x, i) -> x[i] .= 0)
        @test_throws ["x.take(i)", "vec(x)[i]"] f(x, i)
    end
    @test x.take(x.argmax()) == x[argmax(x)] == vec(x)[Tensor(2)] == 9
    index_base(0) do
        @test_throws "index_base 0" x[Tensor([1]), :]
        @test_throws "index_base 0" x[1, Tensor([1])] = [0]
        @test x[x .> 5] == [9, 6]
    end
end

@testset "a sparse tensor is read, and refuses a write that it would lose" begin
    sparse = torch.eye(2).to_sparse()
    @test sparse[2, 2] == 1 && sparse[:] == [1, 0, 0, 1] && sparse[[4, 2]] == [1, 0]
    for tensor in (sparse, torch.eye(2).to_sparse_csr()), rows in (2, 1:1, [2, 1, 2], 2:-1:1, :)
        @test tensor[rows, :].to_dense() == [1 0; 0 1][rows, :]
    end
    @test_throws "sparse" sparse[1, 1] = 5
    @test_throws "sparse" sparse[1, 1] .= 5
    @test_throws "sparse" view(sparse, 1, 1)
end

@testset "gradients flow through indexing, one element too" begin
    x = Tensor([1.0 2.0; 3.0 4.0]; requires_grad=true)
    (x[2, 1] * x[end] + sum(x[[1, 1], 2]) + sum(x[x .< 2])).backward()
    @test x.grad == [1 2; 4 3]
    @test no_grad(() -> x[2, 1]) === 3.0
    x.grad = nothing
    y = Tensor(zeros(3, 2))
    y[[3, 3], :] = x
    sum(y).backward()
    @test x.grad == [0 0; 1 1]
end
