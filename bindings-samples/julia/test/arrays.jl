# Arrays in and out, and reshaping, against Julia's own arrays.

@testset "every element type comes back exactly" begin
    rng = Xoshiro(1)
    for T in values(TorchFFI.ELEMENT_TYPES)
        elements = collect(reinterpret(T, rand(rng, 0x00:(T == Bool ? 0x01 : 0xff), 6sizeof(T))))
        @test Array(Tensor(elements)) isa Vector{T}
        @test reinterpret(UInt8, Array(Tensor(elements))) == reinterpret(UInt8, elements)
    end
    @test Array(Tensor([1.5]; dtype="bfloat16"))::Vector{Float32} == [1.5]
    @test Tensor(3)[] === 3 && Vector(Tensor(1:2)) == [1, 2]
    @test Matrix{Float32}(Tensor([1 2])) == [1 2]
    @test_throws InexactError Array{Int}(Tensor([1.5]))
    for (value, dtype) in ((300, UInt8), (-1, "uint8"), (1.5, Int), (NaN, :int32), (2, Bool))
        @test_throws InexactError Tensor([value]; dtype)
    end
    @test_throws "no dtype for String" Tensor(["a"])
end

@testset "any layout keeps its logical indices" begin
    rng = Xoshiro(2)
    for _ in 1:200
        whole = rand(rng, Int64, rand(rng, 0:5, 3)...)
        part = view(whole, (rand(rng, (1:1:n, 2:2:n, n:-1:1, n:-2:1)) for n in size(whole))...)
        for array in (whole, part, PermutedDimsArray(part, (3, 1, 2)), part .> 0)
            tensor = Tensor(array)
            @test Array(tensor) == Array(tensor.contiguous()) == array
            @test isempty(array) || Array(tensor.select(3, -1).select(1, 1)) == array[1, :, end]
        end
    end
    @test Array(Tensor([1.0im 2; 3 4]')) == Array(Tensor([1.0im 2; 3 4])') == [-1im 3; 2 4]
    misaligned = reinterpret(ComplexF64, view(rand(rng, 0x00:0x3f, 641), 2:641))
    @test Array(Tensor(misaligned)) == misaligned && Array(Tensor(ComplexF64[])) == []
end

@testset "a strided array is shared, and outlives its variable" begin
    whole = zeros(3, 4)
    Tensor(view(whole, 2:3, 1:2:4)').add_(Tensor([1.0 2.0; 3.0 4.0]))
    @test whole == [0 0 0 0; 1 0 3 0; 2 0 4 0]
    text = string("ab", 1)
    Tensor(codeunits(text)).zero_()
    @test text == "ab1"

    grown = fill(7.0, 100_000)
    view_of_dropped = Tensor(grown).narrow(1, 1, 100_000)
    append!(grown, zeros(1_000_000))
    live_handles()
    foreach(_ -> fill(9.0, 100_000), 1:20)
    @test all(==(7), Array(view_of_dropped))
end

@testset "reshaping and reducing give what an Array would" begin
    rng = Xoshiro(3)
    for _ in 1:100
        array = rand(rng, -9:9, rand(rng, 1:4, 3)...)
        tensor = rand(rng, Bool) ? Tensor(array) : Tensor(array).contiguous()
        rows, order, dim = rand(rng, 1:4), randperm(rng, 3), rand(rng, 1:4)
        for f in (x -> reshape(x, rows, :), x -> reshape(x, (size(x)[order]..., 1)), vec,
                  x -> permutedims(x, order), x -> dropdims(x; dims=dim), x -> [x; x], x -> [x x],
                  x -> sum(x; dims=dim), x -> prod(x; dims=(1, 3)), x -> maximum(x; dims=dim),
                  minimum, x -> any(x .> 5; dims=dim), x -> all(x .> -9), x -> foldl(-, x),
                  x -> prod(x .> -9))
            expected, actual = outcome(() -> f(array)), outcome(() -> f(tensor))
            @test expected isa Exception ? actual isa Exception : agrees(actual, expected)
        end
    end
end
