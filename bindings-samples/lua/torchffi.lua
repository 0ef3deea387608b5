--- torchffi for LuaJIT: every libtorch op by name, through declarations read from torchffi.h.
local ffi = require("ffi")
local band = require("bit").band

local function read_all(file, failure)
    local text = assert(file, failure):read("*a")
    file:close()
    return text
end

local function installed(folder)
    local answer = read_all(io.popen("pkg-config --variable=" .. folder .. " torchffi"))
    return assert(answer:match("[^\n]+"), "pkg-config can't find torchffi: set PKG_CONFIG_PATH")
end

local header = read_all(io.open(installed("includedir") .. "/torchffi.h"))
ffi.cdef(header:match("BEGIN DECLARATIONS.-%*/(.*)/%* END DECLARATIONS"))
local C = ffi.load(installed("libdir") .. "/libtorchffi.so")
assert(C.tffi_abi_version() == C.TFFI_ABI_VERSION, "torchffi.h doesn't match libtorchffi.so")

local Value, Values = ffi.typeof("tffi_value"), ffi.typeof("tffi_value[?]")
local Handle = ffi.typeof("struct { tffi_value value; }") -- owns a tensor or an object
local Slice, Bytes, Error = {}, {}, { __tostring = function(self) return self.message end }

-- Lua's tables can't hold nil, so lists hold `none`.
local torchffi, methods = { none = Value(C.TFFI_NONE), ellipsis = Value(C.TFFI_ELLIPSIS) }, {}

local function pack(...) return { n = select("#", ...), ... } end
local function raise(kind, text) error(setmetatable({ kind = kind, message = text }, Error)) end

local function c_string(name)
    if name:find("\0", 1, true) then raise("value", ("the name %q holds a NUL"):format(name)) end
    return name
end

-- Each coroutine has a context, so a block that yields changes no other coroutine's settings.
local contexts = setmetatable({}, { __mode = "k" })
local function context()
    local thread = coroutine.running() or torchffi
    if not contexts[thread] then
        local cx = C.tffi_context_new()
        if cx == nil then raise("memory", "no memory for a context") end
        C.tffi_context_set(cx, C.TFFI_INDEX_BASE, 1)
        contexts[thread] = ffi.gc(cx, C.tffi_context_free)
    end
    return contexts[thread]
end

local encode

local function encode_items(value, kind, items, count, anchors)
    local array = Values(count)
    value.kind, value.items, value.count = kind, array, count
    anchors[#anchors + 1] = array
    for i = 1, count do encode(array[i - 1], items[i], anchors) end
end

--- Each table is encoded once, so a cycle ends here, and the runtime's depth limit refuses it.
local function encode_table(value, x, anchors)
    local entries, is_list, first = {}, true, anchors[x]
    if first then
        value.kind, value.items, value.count = first.kind, first.items, first.count
        return
    end
    anchors[x] = value
    for key, item in pairs(x) do
        is_list = is_list and type(key) == "number" and key >= 1 and key <= #x and key % 1 == 0
        entries[#entries + 1], entries[#entries + 2] = key, item
    end
    if is_list then return encode_items(value, C.TFFI_LIST, x, #x, anchors) end
    encode_items(value, C.TFFI_DICT, entries, #entries, anchors)
end

local function is_whole(x) return x % 1 == 0 and math.abs(x) <= 2 ^ 53 and 1 / x ~= -math.huge end

--- Fills a zeroed value, which borrows from `x`. C memory keeps nothing alive, so `anchors` does.
function encode(value, x, anchors)
    local class, is = type(x), ffi.istype
    anchors[#anchors + 1] = x
    if class == "nil" then value.kind = C.TFFI_NONE
    elseif class == "boolean" then value.kind, value.integer = C.TFFI_BOOL, x
    elseif class == "number" and is_whole(x) then value.kind, value.integer = C.TFFI_INT, x
    elseif class == "number" then value.kind, value.real = C.TFFI_FLOAT, x
    elseif class == "string" then value.kind, value.text, value.count = C.TFFI_STRING, x, #x
    elseif getmetatable(x) == Slice then encode_items(value, C.TFFI_SLICE, x, 3, anchors)
    elseif getmetatable(x) == Bytes then
        value.kind, value.text, value.count = C.TFFI_BYTES, x[1], #x[1]
    elseif class == "table" then encode_table(value, x, anchors)
    elseif is(Handle, x) then value.kind, value.handle = x.value.kind, x.value.handle
    elseif is(Value, x) then value.kind, value.a = x.kind, x.a
    elseif is("uint64_t", x) and x >= 2 ^ 63 then value.kind, value.a = C.TFFI_UINT, x
    elseif is("int64_t", x) or is("uint64_t", x) then value.kind, value.integer = C.TFFI_INT, x
    elseif is("complex", x) then
        value.kind, value.real, value.imaginary = C.TFFI_COMPLEX, x.re, x.im
    else raise("type", "torchffi can't pass " .. tostring(x)) end
end

--- A last table with string keys holds the keywords, so a final dict must be passed by keyword.
local function encode_arguments(items, anchors)
    local count, last, names, list = items.n, items[items.n], {}, Value()
    if type(last) == "table" and #last == 0 and type(next(last)) == "string" then
        count = count - 1
        for name, item in pairs(last) do
            count = count + 1
            items[count], names[count] = item, name
        end
    end
    encode_items(list, C.TFFI_LIST, items, count, anchors)
    for position, name in pairs(names) do list.items[position - 1].name = c_string(name) end
    anchors[#anchors + 1] = names
    return list.items, count
end

--- A Lua number where that is exact, and otherwise the 64-bit integer itself.
local function exact(n) return math.abs(tonumber(n)) < 2 ^ 53 and tonumber(n) or n end

local function take_handle(value, anchors)
    if band(value.flags, C.TFFI_BORROWED) ~= 0 then
        for _, x in ipairs(anchors) do
            if ffi.istype(Handle, x) and x.value.handle == value.handle then return x end
        end
    end
    local handle = Handle(value)
    value.kind = C.TFFI_NONE -- moved out, so releasing the result won't free it
    return handle
end

local function decode(value, anchors)
    local kind, items, named = value.kind, {}, {}
    if kind == C.TFFI_NONE then return torchffi.none
    elseif kind == C.TFFI_BOOL then return value.integer ~= 0
    elseif kind == C.TFFI_INT then return exact(value.integer)
    elseif kind == C.TFFI_UINT then return value.a
    elseif kind == C.TFFI_FLOAT then return value.real
    elseif kind == C.TFFI_COMPLEX then return ffi.new("complex", value.real, value.imaginary)
    elseif kind == C.TFFI_TENSOR or kind == C.TFFI_OBJECT then return take_handle(value, anchors)
    elseif kind == C.TFFI_STRING or kind == C.TFFI_BYTES then
        return ffi.string(value.text, value.count)
    elseif kind ~= C.TFFI_LIST and kind ~= C.TFFI_DICT then return ffi.string(value.label) end
    for i = 1, tonumber(value.count) do
        local item = value.items[i - 1]
        items[i] = decode(item, anchors)
        if kind == C.TFFI_DICT and i % 2 == 0 then named[items[i - 1]] = items[i]
        elseif item.name ~= nil then named[ffi.string(item.name)] = items[i] end
    end
    return kind == C.TFFI_DICT and named or setmetatable(items, { __index = named })
end

function torchffi.on_warning(message) io.stderr:write("torchffi: ", message, "\n") end

local function handle_notices(notices)
    if band(notices, C.TFFI_COLLECT) ~= 0 then
        collectgarbage()
        -- True asks for a full collection and a second call. Lua's was a full one.
        if torchffi.call_op("torchffi::collected") then torchffi.call_op("torchffi::collected") end
    end
    if band(notices, C.TFFI_WARNED) ~= 0 then
        for _, text in ipairs(torchffi.call_op("torchffi::warnings")) do
            torchffi.on_warning(text)
        end
    end
end

--- Turns the status and result of any tffi_ function into a Lua value or a Lua error.
local function finish(status, result, anchors)
    local notices, is_none = result.flags, result.kind == C.TFFI_NONE
    local answer = decode(result, anchors)
    C.tffi_release(result)
    handle_notices(notices)
    if status ~= C.TFFI_OK then raise(ffi.string(C.tffi_status_name(status)), answer) end
    if is_none then return nil end
    return answer
end

local function call(name, flags, ...)
    local anchors, result = {}, Value()
    local arguments, count = encode_arguments(pack(...), anchors)
    if count > 0 then arguments[0].flags = flags end
    local status = C.tffi_call_op(context(), c_string(name), arguments, count, result)
    if band(result.flags, C.TFFI_RETRY) ~= 0 then
        C.tffi_release(result)
        collectgarbage()
        status = C.tffi_call_op(context(), name, arguments, count, result)
    end
    return finish(status, result, anchors)
end

local function op(name, flags) return function(...) return call(name, flags or 0, ...) end end

---@param name string such as "add", "add.Tensor" or "torchvision::nms"
function torchffi.call_op(name, ...) return call(name, 0, ...) end
---@type fun(name: string) a plugin's name, or a path
torchffi.load_plugin = op("torchffi::load_plugin")
---@param x number goes as a float, even if it is whole
function torchffi.as_float(x) return Value({ kind = C.TFFI_FLOAT, real = x }) end
---@param text string goes as bytes
function torchffi.as_bytes(text) return setmetatable({ text }, Bytes) end
---@type fun(first: integer?, last: integer?, step: integer?): table
function torchffi.span(first, last, step) return setmetatable({ first, last, step }, Slice) end
torchffi.tensor = op("torchffi::tensor")

local function return_or_rethrow(outcome)
    if not outcome[1] then error(outcome[2], 0) end
    return unpack(outcome, 2, outcome.n)
end

local function with_setting(setting, value, block)
    local before = C.tffi_context_get(context(), setting)
    if C.tffi_context_set(context(), setting, value) ~= C.TFFI_OK then
        raise("usage", "the setting can't be " .. value)
    end
    local outcome = pack(pcall(block))
    C.tffi_context_set(context(), setting, before)
    return return_or_rethrow(outcome)
end

---@type fun(base: 0|1, block: function): ...
function torchffi.index_base(base, block) return with_setting(C.TFFI_INDEX_BASE, base, block) end
---@param block function
function torchffi.no_grad(block) return with_setting(C.TFFI_GRAD, 0, block) end

local function handles_in(x, found, seen)
    if ffi.istype(Handle, x) then found[#found + 1] = x
    elseif type(x) == "table" and not seen[x] then
        seen[x] = true
        for _, item in pairs(x) do handles_in(item, found, seen) end
    end
    return found
end

---@param block function the tensors that it makes and doesn't return are freed when it ends
function torchffi.scope(block)
    local cx, keep, anchors = context(), Value(), {}
    if C.tffi_scope_open(cx) ~= C.TFFI_OK then raise("memory", "no memory for a scope") end
    local outcome = pack(pcall(block))
    encode(keep, handles_in(outcome, {}, {}), anchors)
    C.tffi_scope_close(cx, keep)
    return return_or_rethrow(outcome)
end

---@return string
function methods.dtype(self) return call("result_type", 0, self, self) end

-- For each family of dtypes, one that holds all of its values.
local WIDEST = {
    bool = { C.TFFI_BOOLEAN, "bool[?]" }, complex = { C.TFFI_COMPLEX128, "complex[?]" },
    int = { C.TFFI_INT64, "int64_t[?]", exact }, uint = { C.TFFI_UINT64, "uint64_t[?]", exact },
    float = { C.TFFI_FLOAT64, "double[?]" },
}

--- Copies a tensor to nested tables, or to one element if it has no dimensions.
function methods.totable(self)
    local dtype, ctype, convert = unpack(WIDEST[self:dtype():match("%a+")] or WIDEST.float)
    local shape, data, result, position = self:size(), ffi.new(ctype, self:numel()), Value(), -1
    finish(C.tffi_tensor_copy_out(
        context(), self.value, dtype, C.TFFI_ROW_MAJOR, data, ffi.sizeof(data), result), result)
    local function nest(depth)
        if depth > #shape then
            position = position + 1
            return convert and convert(data[position]) or data[position]
        end
        local items = {}
        for i = 1, shape[depth] do items[i] = nest(depth + 1) end
        return items
    end
    return nest(1)
end

local function subscripts(key)
    return type(key) == "table" and getmetatable(key) ~= Slice and key or { key }
end

ffi.metatype(Handle, {
    __gc = function(self) C.tffi_release(self.value) end,
    __index = function(self, key)
        if type(key) == "string" then return methods[key] end
        return call("torchffi::index", 0, self, subscripts(key))
    end,
    __newindex = function(self, key, x)
        call("torchffi::index_put_", 0, self, subscripts(key), x)
    end,
    __tostring = function(self)
        if self.value.kind == C.TFFI_OBJECT then return ffi.string(self.value.label) end
        return call("torchffi::format", 0, self)
    end,
    __unm = function(self) return self:neg() end,
    __add = op("add"), __sub = op("sub"), __mul = op("mul"), __div = op("div"),
    __mod = op("remainder"), __pow = op("pow"),
})

for _, found in ipairs(call("torchffi::names", 0, "torch", { search = false })) do
    torchffi[found.name] = op("torch::" .. found.name) -- PyTorch's function, not the bare op
    if found.method then methods[found.name] = op("torch::" .. found.name, C.TFFI_RECEIVER) end
end
local function functional(_, name) return op("functional::" .. name) end
torchffi.nn = { functional = setmetatable({}, { __index = functional }) }
-- Any name that these two tables lack is an op.
setmetatable(methods, { __index = function(_, name) return op(name, C.TFFI_RECEIVER) end })
return setmetatable(torchffi, { __index = function(_, name) return op(name) end })
