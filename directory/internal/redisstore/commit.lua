-- Makes one write or one import. A script that fails keeps what it has written,
-- so all that can fail comes first. After the request and the stream's entry,
-- ARGV has pairs of a record's id and its new value, empty to remove it.
local request, entry = cjson.decode(ARGV[1]), ARGV[2]
local version, write, numbering = head()

-- A write's id is in the history exactly if it was made, so a retry is harmless.
if tonumber(version) >= tonumber(request.version) and redis.call('HGET', history, request.version) == request.write then
  return {'ok', ''}
end

for _, lock in ipairs(request.holding or {}) do
  if not live(redis.call('HGET', locks, lock.id)) then return {'lost', lock.path} end
end
local lock = blocker(request.owner, true, request.claims)
if lock then return {'locked', lock} end

-- A writer that lost a race goes next, so that a slow node is not starved.
local next_up = redis.call('GET', turn)
if next_up and next_up ~= request.writer then return {'again', ''} end
if write ~= request.previous or not request.staged and numbering ~= request.numbering then
  redis.call('SET', turn, request.writer, 'PX', request.turn)
  return {'again', ''}
end

if request.staged and redis.call('HLEN', staged) ~= request.staged then
  return redis.error_reply('ERR the records of the import are no longer all there')
end
redis.call('HLEN', history) -- fails if the key has another type
if redis.acl_check_cmd then
  for _, command in ipairs({{'HSET', tree, 'a', 'b'}, {'HDEL', tree, 'a'}, {'UNLINK', tree}, {'RENAME', staged or tree, tree}, {'PERSIST', tree}}) do
    if not redis.acl_check_cmd(unpack(command)) then return redis.error_reply('NOPERM this user may not run ' .. command[1]) end
  end
end

-- The first write is the one that a full or read-only Redis refuses.
local cursor = redis.call('XADD', changes, 'MAXLEN', request.keep, '*', 'change', entry)
if request.staged then
  redis.call('UNLINK', tree) -- frees it in the background, as RENAME would not
  redis.call('RENAME', staged, tree)
  redis.call('PERSIST', tree)
end
for i = 3, #ARGV, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', tree, ARGV[i])
  else
    redis.call('HSET', tree, ARGV[i], ARGV[i + 1])
  end
end
redis.call('HSET', tree, 'version', request.version, 'write', request.write, 'cursor', cursor, 'numbering', request.numbering)
redis.call('HSET', history, request.version, request.write)
redis.call('HDEL', history, request.forget)
if next_up then redis.call('UNLINK', turn) end
return {'ok', cursor}
