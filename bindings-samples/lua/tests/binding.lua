--- Checks what cases.json can't: Lua's syntax, errors, blocks, memory, and the tutorial's code.
--- Usage, from the repository's root: luajit binding.lua
local ffi = require("ffi")
local torchffi = require("torchffi")

local tests = {}

local function show(x)
    if type(x) ~= "table" then return tostring(x) end
    local parts = {}
    for i, item in ipairs(x) do parts[i] = show(item) end
    return "{" .. table.concat(parts, ", ") .. "}"
end

local function expect(actual, expected)
    actual, expected = show(actual), show(expected)
    if actual ~= expected then error(actual .. " is not " .. expected, 2) end
end

local function failure_kind(block, ...)
    local ok, failure = pcall(block, ...)
    assert(not ok, "it didn't fail")
    return failure.kind
end

local function read(path)
    local file = assert(io.open(path))
    local text = file:read("*a")
    file:close()
    return text
end

local function live_handles() return torchffi.call_op("torchffi::live_handles") end
local function matrix() return torchffi.tensor({ { 1, 5, 3 }, { 7, 2, 4 } }) end

function tests.operators_take_numbers_on_either_side()
    local a = torchffi.tensor({ 1, 2, 4 })
    expect((10 - a * 2 + -a):totable(), { 7, 4, -2 })
    expect((1 / a):totable(), { 1, 0.5, 0.25 })
    expect((2 ^ a % 3):totable(), { 2, 1, 1 })
    expect(tostring(a), "tensor([1, 2, 4])")
end

function tests.methods_bind_to_self_and_results_have_names()
    local a = matrix()
    expect(a:where(a:gt(3), 0):totable(), { { 0, 5, 0 }, { 7, 0, 4 } })
    expect(a:max(2).indices:totable(), { 2, 1 })
    expect(a:sum(1, { keepdim = true }):totable(), { { 8, 7, 7 } })
    expect(a:sum(nil, true):totable(), { { 22 } })
end

function tests.subscripts_count_from_one()
    local a = matrix()
    expect(a[2]:totable(), { 7, 2, 4 })
    expect(a[{ torchffi.ellipsis, torchffi.span(2, 3) }]:totable(), { { 5, 3 }, { 2, 4 } })
    a[{ 1, { 1, 3 } }] = 0
    expect(a:totable(), { { 0, 5, 0 }, { 7, 2, 4 } })
    expect(failure_kind(function() return a[0] end), "index")
end

function tests.numbers_lose_nothing()
    expect(torchffi.tensor({ 9007199254740993LL }):totable(), { 9007199254740993LL })
    expect(torchffi.full({}, -1ULL, { dtype = "uint64" }):totable(), 18446744073709551615ULL)
    expect(torchffi.tensor({ -0.0 }):signbit():totable(), { true })
    expect(torchffi.tensor(ffi.new("complex", 1, 2)):totable(), ffi.new("complex", 1, 2))
    expect(torchffi.tensor({ torchffi.as_float(2) }):dtype(), "float32")
    expect(torchffi.zeros({ 2, 0 }):totable(), { {}, {} })
end

function tests.dicts_and_bytes_make_a_round_trip()
    local saved = torchffi.call_op("io::save_bytes", { value = { weight = matrix(), epoch = 3 } })
    local loaded = torchffi.call_op("io::load", torchffi.as_bytes(saved))
    expect({ loaded.weight:totable(), loaded.epoch }, { matrix():totable(), 3 })
end

function tests.errors_have_kinds()
    expect(failure_kind(torchffi.matmull), "unknown_op")
    expect(failure_kind(torchffi.relu, "text"), "type")
    expect(failure_kind(torchffi.relu, print), "type")
    expect(failure_kind(torchffi.load_plugin, "no_such_plugin"), "plugin")
    expect(failure_kind(torchffi.index_base, 2, matrix), "usage")
end

function tests.a_name_is_not_cut_at_a_nul()
    expect(failure_kind(torchffi.call_op, "relu\0x", matrix()), "value")
    expect(failure_kind(torchffi.sum, matrix(), { ["dim\0x"] = 1 }), "value")
    expect(failure_kind(torchffi.load_plugin, "torchvision\0x"), "value")
end

function tests.a_table_may_come_twice_but_not_endlessly()
    local row, endless, doubled = { 1, 2 }, {}, {}
    expect(torchffi.tensor({ row, row }):totable(), { { 1, 2 }, { 1, 2 } })
    endless[1] = endless
    expect(failure_kind(torchffi.tensor, endless), "limit")
    for _ = 1, 50 do doubled = { doubled, doubled } end
    expect(failure_kind(torchffi.tensor, doubled), "limit")
end

function tests.warnings_reach_the_handler()
    local default, heard = torchffi.on_warning, ""
    torchffi.on_warning = function(message) heard = message end
    torchffi.ones({ 1 }):std()
    torchffi.on_warning = default
    assert(heard:find("degrees of freedom"), heard)
end

function tests.settings_end_with_their_block_and_stay_in_their_coroutine()
    local a = torchffi.tensor({ 1, 9, 2 })
    expect(torchffi.index_base(0, function() return a:argmax():item() end), 1)
    expect(failure_kind(torchffi.index_base, 0, torchffi.matmull), "unknown_op")
    coroutine.wrap(function() torchffi.index_base(0, coroutine.yield) end)()
    expect(a:argmax():item(), 2)
    local w = torchffi.ones({ 1 }, { requires_grad = true })
    expect(torchffi.no_grad(function() return (w * 2):is_leaf() end), true)
    expect((w * 2):is_leaf(), false)
end

function tests.a_scope_frees_all_but_what_it_returns()
    local outer, dropped = matrix(), nil
    collectgarbage()
    local before = live_handles()
    local kept = torchffi.scope(function()
        outer, dropped = outer:add_(1), outer * 2
        return { sum = dropped:sum() }
    end)
    expect(live_handles(), before + 1)
    expect({ kept.sum:item(), outer:sum():item() }, { 56, 28 })
    expect(failure_kind(torchffi.relu, dropped), "stale_handle")
end

function tests.dropped_tensors_are_collected_unasked()
    local peak = 0
    for _ = 1, 200 do
        torchffi.empty({ 25e6 })
        peak = math.max(peak, torchffi.call_op("torchffi::live_bytes"))
    end
    assert(peak < 1e9, peak)
end

function tests.the_example_fits_its_line()
    local printed
    local globals = setmetatable({ print = function(line) printed = line end }, { __index = _G })
    setfenv(assert(loadfile("bindings-samples/lua/example.lua")), globals)()
    expect(printed, "weight 3.000, bias -1.000")
end

function tests.pytorchs_spellings_mean_its_functions_and_count_from_one()
    local runs, F = torchffi.tensor({ 5, 5, 7 }), torchffi.nn.functional
    expect(torchffi.unique_consecutive(runs):totable(), { 5, 7 })
    expect(runs:unique_consecutive(true).inverse_indices:totable(), { 1, 1, 2 })
    expect(#torchffi.call_op("unique_consecutive", runs), 3)
    expect(F.embedding(torchffi.tensor({ 2 }), torchffi.eye(2)):totable(), { { 0, 1 } })
end

function tests.the_binding_is_under_300_lines()
    assert(select(2, read("bindings-samples/lua/torchffi.lua"):gsub("\n", "")) < 300)
end

function tests.the_tutorial_quotes_tested_code()
    local sources, blocks = "", 0
    for _, name in ipairs({ "torchffi.lua", "example.lua", "tests/cases.lua" }) do
        sources = sources .. read("bindings-samples/lua/" .. name)
    end
    for block in read("docs/writing-a-binding.md"):gmatch("```lua\n(.-)```") do
        assert(sources:find(block, 1, true), "no source holds:\n" .. block)
        blocks = blocks + 1
    end
    assert(blocks > 0)
end

local failed = 0
for name, test in pairs(tests) do
    local ok, failure = pcall(test)
    failed = failed + (ok and 0 or 1)
    print(ok and "ok      " .. name or "FAILED  " .. name .. ": " .. tostring(failure))
end
collectgarbage()
expect({ failed, live_handles() }, { 0, 0 })
