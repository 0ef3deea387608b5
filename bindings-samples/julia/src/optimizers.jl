# The runtime matches an optimizer's saved state by name where both sides have names, and otherwise
# by position. A `Dict` has no order, so an optimizer that was given one may match only by name.

@enum Matching BY_ANYTHING BY_NAME BY_NOTHING

matching(@nospecialize(_))::Matching = BY_ANYTHING
matching(params::Union{Dict,IdDict,WeakKeyDict})::Matching =
    length(params) <= 1 ? BY_ANYTHING :
    all(key -> key isa Union{AbstractString,Symbol,Int}, keys(params)) ? BY_NAME : BY_NOTHING

const Mapping = Union{AbstractDict,NamedTuple}

field(mapping::Mapping, name::Symbol) =
    get(mapping, name, mapping isa NamedTuple ? nothing : get(mapping, String(name), nothing))
field(@nospecialize(_), ::Symbol)::Nothing = nothing

function group_matchings(@nospecialize(params))::Vector{Matching}
    are_groups = params isa Union{AbstractVector,Tuple} && get(params, 1, nothing) isa Mapping
    return are_groups ? Matching[matching(field(group, :params)) for group in params] :
           [matching(params)]
end

const MATCHINGS = WeakKeyDict{Object{:Optimizer},Vector{Matching}}()

function call_optimizer(op::Op, @nospecialize(keywords::NamedTuple), args::Vector{Any})
    argument(i, name) = get(keywords, name, get(args, i, nothing))
    optimizer = argument(1, :optimizer)
    groups = optimizer isa Object{:Optimizer} ? get(MATCHINGS, optimizer, Matching[]) : Matching[]
    startswith(op.name, "optim::load_state_dict") && check_state(argument(2, :state), groups)
    result = call_mirrored(op, keywords, args)
    if result isa Object{:Optimizer}
        MATCHINGS[result] = group_matchings(argument(1, :params))
    elseif startswith(op.name, "optim::add_group")
        push!(groups, matching(field(argument(2, :group), :params)))
    end
    return result
end

function check_state(@nospecialize(state), groups::Vector{Matching})::Nothing
    saved_groups = field(state, :param_groups)
    saved_groups isa Union{AbstractVector,Tuple} || return nothing  # the runtime says what is wrong
    for (saved, group) in zip(saved_groups, groups)
        group == BY_ANYTHING || group == BY_NAME && field(saved, :param_names) !== nothing ||
            throw(ArgumentError(
                "this state goes by position, and the optimizer's parameters came in a Dict, " *
                "which has no order: give it a vector or a named tuple, in the saved order"))
    end
    return nothing
end
