-- Takes or renews a lock, by Redis's own clock.
local action, json, lease, limit = unpack(ARGV)
local lock = cjson.decode(json)
local held = live(redis.call('HGET', locks, lock.id))

if action == 'renew' then
  if not held then return {'lost', lock.path} end
  json = held
else
  local other, expired = blocker(lock.owner, lock.exclusive, {{path = lock.path, deep = true}})
  if other then return {'locked', other} end
  for _, id in ipairs(expired) do redis.call('HDEL', locks, id) end
  if not held and redis.call('HLEN', locks) >= tonumber(limit) then return {'full', ''} end
  if held then redis.call('XADD', unlocks, 'MAXLEN', 1, '*', '', '') end -- its mode may change
end
redis.call('HSET', locks, lock.id, string.format('%.0f %s', now() + lease, json))
return {'ok', ''}
