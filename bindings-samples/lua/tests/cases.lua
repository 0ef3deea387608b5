--- Runs every case of cases.json through the binding. Usage: luajit cases.lua PATH
local ffi = require("ffi")
local json = require("tests.json")
local torchffi = require("torchffi")

local function map(items, change)
    local changed = {}
    for key, item in pairs(items) do changed[key] = change(item) end
    return changed
end

local function real(number) return number.float or tonumber(number.integer) end
local function complex(pair) return ffi.new("complex", real(pair[1]), real(pair[2])) end

-- A case's value, as a user of the binding would write it.
local function argument(spec)
    if type(spec) ~= "table" then return spec end
    if spec == json.null then return torchffi.none end
    if spec.integer then return spec.integer end
    if spec.float then return torchffi.as_float(spec.float) end
    if spec.complex then return complex(spec.complex) end
    if not spec.data then return map(spec, argument) end
    local data = map(spec.data, spec.dtype:match("^complex") and complex or argument)
    return torchffi.tensor(data, { dtype = spec.dtype }):reshape(argument(spec.shape))
end

local function close(actual, expected)
    if expected ~= expected then return actual ~= actual end
    if math.abs(expected) == math.huge then return actual == expected end
    return math.abs(actual - expected) <= 1e-5 * math.max(1, math.abs(expected))
end

local function matches(actual, spec)
    if type(spec) ~= "table" then return actual == spec end
    if spec == json.null then return actual == nil or rawequal(actual, torchffi.none) end
    if spec.integer then return actual == spec.integer end
    if spec.float then return close(actual, spec.float) end
    if ffi.istype("complex", actual) then
        return matches({ actual.re, actual.im }, spec.complex or spec)
    end
    if spec.data then
        return actual:dtype() == spec.dtype and matches(actual:size(), spec.shape)
            and matches(actual:flatten():totable(), spec.data)
    end
    for i, item in ipairs(spec) do
        if not matches(actual[i], item) then return false end
    end
    return #actual == #spec
end

local function passes(case)
    local arguments = argument(case.args)
    if next(case.kwargs) then arguments[#arguments + 1] = argument(case.kwargs) end
    local ok, answer = pcall(torchffi.index_base, case.index_base and real(case.index_base) or 0,
        function() return torchffi.call_op(case.op, unpack(arguments)) end)
    if not case.error_mentions then return ok and matches(answer, case.expect), answer end
    for _, word in ipairs(case.error_mentions) do
        if ok or not answer.message:find(word, 1, true) then return false, answer end
    end
    return true
end

local function run(cases)
    for _, case in ipairs(cases) do
        local ok, answer = passes(case)
        assert(ok, ("%s (%s) gave %s"):format(case.op, case.why, tostring(answer)))
    end
    print(#cases .. " cases passed")
end

function torchffi.on_warning() end -- some cases make libtorch warn
run(json.read(arg[1]))
collectgarbage()
assert(torchffi.call_op("torchffi::live_handles") == 0, "handles are still live")
