-- Runs first in each Lua state, under 5.2 or 5.1. It removes every global that is not listed here.

local G, error, next, pcall, rawget, rawset, tostring, type = _G, error, next, pcall, rawget, rawset, tostring, type
local byte, gmatch, gsub, sort = string.byte, string.gmatch, string.gsub, table.sort
local load_text, set_metatable, unpack = loadstring or load, setmetatable, unpack or table.unpack

local function keep_only(library, names)
  local kept = {}
  for name in gmatch(names, "%S+") do kept[name] = true end
  for name in next, library do
    if not kept[name] then library[name] = nil end
  end
end

keep_only(G, [[_G assert collectgarbage error getmetatable ipairs next pcall rawequal rawget rawset select tonumber
  tostring type xpcall coroutine math os string table]])
keep_only(os, "date time")
string.dump = nil

-- What Lua 5.1 has and 5.2 lacks.
G._VERSION, G.unpack = "Lua 5.1", unpack
math.mod, string.gfind = math.fmod, gmatch
math.log10 = math.log10 or function(number) return math.log(number, 10) end
function table.getn(list) return #list end
function table.maxn(list)
  local most = 0
  for key in next, list do
    if type(key) == "number" and key > most then most = key end
  end
  return most
end

function G.print() end

-- Lua does not verify compiled code, so only text is loaded.
function G.loadstring(text, name)
  if byte(text) == 27 then return nil, "compiled Lua is not accepted" end
  return load_text(text, name)
end
local loadstring = G.loadstring

-- Tables have no finalizers in Lua 5.1. In 5.2, one would run after its script has ended.
function G.setmetatable(object, metatable)
  if type(metatable) == "table" then rawset(metatable, "__gc", nil) end
  return set_metatable(object, metatable)
end

local function comes_before(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  if type(a) == "number" or type(a) == "string" then return a < b end
  return tostring(a) < tostring(b)
end

-- Keys come in order. Lua's own order differs from run to run, and so would a message or a manifest.
function G.pairs(object)
  if type(object) ~= "table" then error("bad argument #1 to 'pairs' (table expected, got " .. type(object) .. ")", 2) end
  local keys, index = {}, 0
  for key in next, object do keys[#keys + 1] = key end
  sort(keys, comes_before)
  return function()
    repeat index = index + 1 until keys[index] == nil or rawget(object, keys[index]) ~= nil
    if keys[index] ~= nil then return keys[index], rawget(object, keys[index]) end
  end, object, nil
end

-- Lua cuts a long name short in its messages, so `compile` gives it a short one and `named` puts the real one back.
local script_name
local function named(message)
  message = gsub(message, '^%[string "<python>"%]:%d+: ', "") -- a line of this file would tell the user nothing
  return (gsub(message, "^script:", function() return script_name .. ":" end))
end

local function compile(source, name)
  script_name = name
  local chunk, problem = loadstring(source, "=script")
  return chunk, named(problem or "")
end

local function results(succeeded, ...)
  if not succeeded then error((...), 2) end
  return ...
end

-- Keeps a Python function out of the script's reach.
local function wrap(python_function)
  return function(...) return results(python_function(...)) end
end

local function offer_modules(modules)
  local loaded, preload = { os = G.os, table = G.table, string = G.string, math = G.math, coroutine = G.coroutine }, {}
  G.package = { loaded = loaded, preload = preload }
  function G.require(name)
    if loaded[name] == nil then
      local module, problem = preload[name] or modules[name], "there is no module named " .. tostring(name)
      if type(module) == "string" then module, problem = loadstring(module, "=" .. name) end
      if not module then error(problem, 2) end
      if type(module) == "function" then module = module(name) or true end
      loaded[name] = module
    end
    return loaded[name]
  end
end

local function run(chunk, request)
  if not request.open_libs then
    getmetatable("").__index = nil
    G.string, G.math, G.coroutine = nil, nil, nil
  end
  offer_modules(request.modules)
  for name, value in next, request.variables do G[name] = value end
  local succeeded, value = pcall(function()
    local returned = chunk()
    if not request.call then return returned end
    if type(G[request.call]) ~= "function" then error("it defines no function named " .. request.call, 0) end
    return (G[request.call](unpack(request.args)))
  end)
  if succeeded then return true, value end
  return false, type(value) == "string" and named(value) or "it raised a " .. type(value) .. " as its error"
end

return compile, wrap, run
