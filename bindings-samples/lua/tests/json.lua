--- Reads the JSON of cases.json, keeping what Lua's numbers would lose: 2.0 is not 2, and 64-bit
--- integers are exact. A number becomes { float = x } or { integer = n }, and null is json.null.
local json = { null = {} }

local WORDS = { ["true"] = true, ["false"] = false, null = json.null }
local ESCAPES = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }

local function number(word)
    local sign, digits = word:match("^(-?)(%d+)$")
    if not digits then return { float = assert(tonumber(word), "bad JSON: " .. word) } end
    local magnitude = 0LL
    for digit in digits:gmatch(".") do magnitude = magnitude * 10 + tonumber(digit) end
    if sign == "-" then return { integer = -magnitude } end
    return { integer = magnitude < 0 and magnitude + 0ULL or magnitude }
end

local function quoted(text, position)
    local parts = {}
    while true do
        local plain, stop, after = text:match('^([^"\\]*)(.)()', position)
        parts[#parts + 1] = plain
        if stop == '"' then return table.concat(parts), after end
        local escaped = text:sub(after, after)
        assert(escaped ~= "u", "this reader takes UTF-8, not \\u escapes")
        parts[#parts + 1], position = ESCAPES[escaped] or escaped, after + 1
    end
end

-- Gives the value that starts at `position`, and the position after it.
local function parse(text, position)
    local first, after = text:match("^[%s,:]*(.)()", position)
    if first == '"' then return quoted(text, after) end
    if first ~= "[" and first ~= "{" then
        local word, rest = text:match("^([%w.+-]+)()", after - 1)
        if WORDS[word] ~= nil then return WORDS[word], rest end
        return number(word), rest
    end
    local items = {}
    while not text:match("^%s*[%]}]", after) do
        local key = #items + 1
        if first == "{" then key, after = parse(text, after) end
        items[key], after = parse(text, after)
    end
    return items, text:match("[%]}]()", after)
end

function json.read(path)
    local file = assert(io.open(path))
    local text = file:read("*a")
    file:close()
    return (parse(text, 1))
end

return json
