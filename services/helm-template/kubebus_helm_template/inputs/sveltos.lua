-- The globals that Sveltos gives every script.
local base64 = require("base64")
local DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

base64Decode = base64.decode

function base64Encode(text)
  return (text:gsub("..?.?", function(group)
    local a, b, c = group:byte(1, 3)
    local bits, digits = a * 65536 + (b or 0) * 256 + (c or 0), ""
    for place = 3, 3 - #group, -1 do
      local digit = math.floor(bits / 64 ^ place) % 64 + 1
      digits = digits .. DIGITS:sub(digit, digit)
    end
    return digits .. ("="):rep(3 - #group)
  end))
end

local function lookup(section)
  return function(object, key)
    return ((object.metadata or {})[section] or {})[key] or ""
  end
end

getLabel = lookup("labels")
getAnnotation = lookup("annotations")

function getResource(resources, identifier)
  return resources[identifier]
end
