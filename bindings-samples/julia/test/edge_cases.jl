# Non-finite, empty, Bool and small-integer operands, on which libtorch's rules aren't Julia's.

@testset "solvers refuse a matrix with Inf or NaN" begin
    for matrix in ([1 NaN; 2 3], [1 2; 3 Inf], [1 2; 3 -Inf] .+ im),
        f in (x -> x \ [1, 2], x -> [1 2] / x, inv, lu, exp, cos, x -> x^-1, eigvals)

        @test outcome(() -> f(matrix)) isa Exception
        @test_throws "Infs or NaNs" f(Tensor(matrix))
    end
    huge = Float32[3f38 0; 0 3f38]  # finite, though its sum isn't
    @test agrees(lu(Tensor(huge)).U, lu(huge).U)
    @test isnan(lu(Tensor([1 NaN; 2 3]); check=false).U[2, 2])
    for matrix in ([1 NaN; 0 1], [1 NaN; 2 3]), f in (det, first ∘ logabsdet, last ∘ logabsdet)
        @test agrees(f(Tensor(matrix)), f(matrix))
    end
end

@testset "clamp takes bounds that are NaN or out of order" begin
    for x in ([0, 2, 4, NaN], Float32[0, 2, 4, 1], UInt8[0, 2, 4, 1]),
        (low, high) in ((3, 1), (1, 3), (2, 2), (NaN, 1), (1, NaN), ([3, 0, 5, 2], 1))

        @test agrees(clamp.(Tensor(x), low, high), clamp.(x, low, high))
    end
    @test only(gradient(x -> sum(clamp.(x, [1.0, 1, 1], 3)), [0.0, 2, 4])) == [0, 1, 0]
end

@testset "muladd multiplies in the type of all three operands" begin
    for x in (0xc8, UInt8[200 100; 7 9]), z in (1, 0x01, 0.5)
        @test agrees(muladd(Tensor(x), Tensor(x), z), muladd(x, x, z))
        @test agrees(muladd(x, x, Tensor(z)), muladd(x, x, z))
    end
end

@testset "results of Bools and bytes have Julia's types" begin
    for T in (Bool, UInt8)
        matrix = T[1 0; 1 1]
        for f in (+, Symmetric, Hermitian, UnitUpperTriangular, x -> x^1, x -> x - I,
                  x -> x[:, 1] * x[:, 2]', x -> diagm(0 => x[:, 1], 1 => x[1:1, 1]))
            @test agrees(f(Tensor(matrix)), f(matrix))
        end
        @test agrees(dot(Tensor(one(T)), Tensor(one(T))), one(T))
    end
end

@testset "a statistic of nothing is Julia's, or an error" begin
    for empty in (Float64[], zeros(0, 2))
        for f in (mean, var, std, x -> mean(x; dims=1))
            @test agrees(f(Tensor(empty)), f(empty))
        end
        for f in (median, cov, cor, x -> cor(x, x), x -> mean(sin, x))
            @test_throws "an empty tensor has no" f(Tensor(empty))
        end
    end
end
