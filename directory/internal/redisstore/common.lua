-- Every script begins with this. Versions travel as strings, because Lua would
-- print a large number in a rounded form.
local tree, history, changes, locks, turn, clock, unlocks, staged = unpack(KEYS)

local function head()
  local fields = redis.call('HMGET', tree, 'version', 'write', 'numbering')
  return fields[1] or '0', fields[2] or '', fields[3] or ''
end

-- TIME is in none of the usual ACL categories. A stream's ids come from the
-- same clock, and the key is gone before anyone can see it.
local function read_clock()
  local time = redis.pcall('TIME')
  if not time.err then return time[1] * 1000 + math.floor(time[2] / 1000) end
  local id = redis.call('XADD', clock, 'MAXLEN', 0, '*', '', '')
  redis.call('UNLINK', clock)
  return tonumber(string.match(id, '^%d+'))
end

local started
local function now()
  started = started or read_clock()
  return started
end

-- A lock is stored as its expiry, a space and its JSON.
local function live(stored)
  if not stored then return nil end
  local expiry, json = string.match(stored, '^(%d+) (.*)$')
  return tonumber(expiry) > now() and json or nil
end

-- blocker returns the JSON of a lock that is in the way of one of the claims,
-- each a path and whether all below it is meant too. It also returns the ids
-- of the expired locks.
local function blocker(owner, exclusive, claims)
  local top, expired = {children = {}}, {}
  local all = redis.call('HGETALL', locks)
  for i = 1, #all, 2 do
    local json = live(all[i + 1])
    local lock = json and cjson.decode(json)
    if not lock then
      expired[#expired + 1] = all[i]
    elseif lock.owner ~= owner and (exclusive or lock.exclusive) then
      local node = top
      for name in string.gmatch(lock.path, '[^/]+') do
        node.below = json
        node.children[name] = node.children[name] or {children = {}}
        node = node.children[name]
      end
      node.here = json
    end
  end
  for _, claim in ipairs(claims) do
    local node = top
    for name in string.gmatch(claim.path, '[^/]+') do
      if not node or node.here then break end
      node = node.children[name]
    end
    local found = node and (node.here or claim.deep and node.below)
    if found then return found, expired end
  end
  return nil, expired
end
