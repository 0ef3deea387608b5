# The standard libraries' numeric functions on tensors, recorded by autograd and not. Each call
# must give the Array's value and the gradient of finite differences on Arrays, or an error.

include("sweep_calls.jl")

const SIZES = (v=(3,), w=(3,), A=(3, 3), B=(3, 3), M=(4, 3), s=(), t=())

calls_in(block::Expr) = Meta.isexpr(block, (:block, :toplevel)) ? calls_in(block.args) : Any[block]
calls_in(items::Vector) = mapreduce(calls_in, vcat, items)
calls_in(::LineNumberNode) = Any[]

symbols_in(expression::Expr) = mapreduce(symbols_in, union, expression.args; init=Symbol[])
symbols_in(part) = part isa Symbol ? [part] : Symbol[]

"The arrays and numbers in a result, and whatever else it holds."
leaves(result::Tuple) = mapreduce(leaves, vcat, result; init=Any[])
leaves(result::AbstractArray) =
    Any[all(x -> x isa Number, result) ? map(identity, Array(result)) : result]
leaves(result) = Any[result]

is_numbers(leaf) = leaf isa Union{Number,Array{<:Number}}

function is_same(actual, expected)
    is_numbers(expected) || return isequal(actual, expected)
    actual isa Union{Tensor,Number,Array} && size(actual) == size(expected) || return false
    numbers = actual isa Number ? [actual] : vec(Array(actual))
    return eltype(numbers) == eltype(expected) &&
           all(isapprox(a, b; atol=1e-9, rtol=1e-9) for (a, b) in zip(numbers, expected))
end

"One real number that depends on every number in a result, in its own way."
function weighed(result)
    total = 0.0
    for (i, leaf) in enumerate(leaves(result))
        leaf isa Tensor || is_numbers(leaf) || continue
        weights = reshape([cis(i + j) for j in 1:length(leaf)], size(leaf))
        total += leaf isa Tensor ? real(sum(leaf .* weights)) :
                 real(sum(a * b for (a, b) in zip(leaf, weights); init=0.0))
    end
    return total
end

function has_true_gradient(f, arrays, tensors, result)
    total = weighed(result)
    total isa Tensor && total.requires_grad && total.backward()
    for (k, tensor) in enumerate(tensors), i in eachindex(arrays[k])
        function shifted(step)
            moved = map(copy, arrays)
            moved[k] isa Number ? (moved[k] += step) : (moved[k][i] += step)
            return weighed(f(moved...))
        end
        slope = (shifted(1e-6) - shifted(-1e-6)) / 2e-6
        isapprox(tensor.grad === nothing ? 0 : tensor.grad[i], slope; atol=1e-6, rtol=1e-5) ||
            return false
    end
    return true
end

"`:fails` is an error, and `:invalid` one that Arrays give too."
function verdict(f, arrays, requires_grad)
    expected = outcome(() -> leaves(f(map(copy, arrays)...)))
    # Row-major, as ops make them, so that neither layout is taken for granted.
    tensors = Any[Tensor(x).contiguous().clone().requires_grad_(requires_grad) for x in arrays]
    result = outcome(() -> f(tensors...))
    result isa Exception && return expected isa Exception ? :invalid : :fails
    actual = leaves(result)
    !(expected isa Exception) && length(actual) == length(expected) &&
        all(splat(is_same), zip(actual, expected)) || return :wrong_value
    is_true = !requires_grad || outcome(() -> has_true_gradient(f, arrays, tensors, result))
    return is_true isa Exception ? :fails : is_true ? :works : :wrong_gradient
end

function verdicts(call, rng)
    names = filter(name -> name in (:x, :y) || haskey(SIZES, name), symbols_in(call))
    f = Base.Fix1(invokelatest, eval(:(($(names...),) -> $call)))
    found = Symbol[]
    for sizes in (:x in names ? ((4,), (2, 3)) : ((),)), requires_grad in (false, true)
        arrays = Any[0.1 .+ 0.8rand(rng, get(SIZES, name, sizes)...) for name in names]
        push!(found, verdict(f, arrays, requires_grad))
    end
    return found
end

"The names in the table under a heading."
function listed(page, heading)
    rows = match(Regex("^## $heading\n.*?((?:^\\|[^\n]*\n)+)", "ms"), page)[1]
    return Set(Symbol(name) for found in eachmatch(r"`(.*?)`", rows) for name in split(found[1]))
end

let works = Dict{Symbol,Bool}(), rng = Xoshiro(7)
    for (_, block) in SWEEP, entry in calls_in(block)
        name, call = entry.args[1] == :(=>) ? entry.args[2:3] : (entry.args[1], entry)
        found = scope(() -> verdicts(call, rng))
        @test found ⊆ (:works, :fails, :invalid) && found ⊈ (:invalid,) || error("$call: $found")
        works[name] = get(works, name, true) && :fails ∉ found
    end
    working = Set(name for (name, does) in works if does)
    println("Of $(length(works)) functions, $(length(working)) work on tensors. These don't: ",
            join(sort!(collect(setdiff(keys(works), working))), " "))
    @test length(works) >= 300 && length(working) >= 0.75length(works)
    page = read(joinpath(CHECKOUT, "docs", "julia.md"), String)
    @test isempty(symdiff(working, listed(page, "What works")))
    @test occursin("$(length(works)) functions", page) && occursin("$(length(working)) pass", page)
end
