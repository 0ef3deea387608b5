# Every case of tests/cases.json.

# Julia's own parser reads JSON, which the standard library has no reader for.
from_json(text::String) = from_json(Meta.parse(replace(text, '$' => "\\\$", '\n' => ' ')), nothing)
from_json(literal, _) = literal
from_json(word::Symbol, _) = (null=nothing, NaN=NaN, Infinity=Inf)[word]
function from_json(expression::Expr, _)
    items = expression.args
    expression.head == :vect && return Any[from_json(item, nothing) for item in items]
    expression.head == :call && items[1] == :- && return -from_json(items[2], nothing)
    expression.head == :macrocall && return parse(UInt64, items[3])
    return Dict{String,Any}(pair.args[2] => from_json(pair.args[3], nothing) for pair in items)
end

element(item) = item isa Vector ? complex(float(item[1]), float(item[2])) : item

from_case(value) = value
from_case(items::Vector) = Any[from_case(item) for item in items]
function from_case(value::Dict)
    haskey(value, "complex") && return element(value["complex"])
    flat = torch.tensor(Any[element(item) for item in value["data"]]; dtype=value["dtype"])
    return flat.view(value["shape"])
end

matches(actual, expected) = actual === expected || actual isa String && actual == expected
matches(actual::Number, expected::Float64) =
    isapprox(actual, expected; rtol=1e-5, atol=1e-5, nans=true)
matches(actual::Union{Vector,Tuple,NamedTuple}, expected::Vector) =
    length(actual) == length(expected) && all(splat(matches), zip(actual, expected))
function matches(actual, expected::Dict)
    haskey(expected, "complex") && return actual ≈ element(expected["complex"])
    actual.dtype == expected["dtype"] && collect(size(actual)) == expected["shape"] || return false
    return all(zip(Array(actual.flatten()), expected["data"])) do (x, y)
        x isa Integer ? x == y : isapprox(x, element(y); rtol=1e-5, atol=1e-5, nans=true)
    end
end

let cases = from_json(read(joinpath(CHECKOUT, "tests", "cases.json"), String))
    @test length(cases) >= 66
    @testset "$(case["op"]): $(case["why"])" for case in cases
        keywords = [Symbol(name) => from_case(value) for (name, value) in case["kwargs"]]
        arguments = from_case(case["args"])
        actual = index_base(get(case, "index_base", 0)) do
            outcome(() -> call_op(case["op"], arguments...; keywords...))
        end
        if haskey(case, "expect")
            @test matches(actual, case["expect"])
        else
            @test actual isa TorchError
            @test all(word -> occursin(word, actual.message), case["error_mentions"])
        end
    end
end
