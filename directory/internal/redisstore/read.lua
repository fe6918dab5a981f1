-- Returns the head, the number of records, the write that made the caller's
-- version, the stream's last id, the numbering, and the changes from the
-- caller's cursor on.
local known, cursor, count = unpack(ARGV)
local version, write, numbering = head()
local last = redis.call('HGET', tree, 'cursor') or '0-0'
local entries = {}
if cursor ~= '' and cursor ~= last then
  for _, entry in ipairs(redis.call('XRANGE', changes, '(' .. cursor, '+', 'COUNT', count)) do
    entries[#entries + 1] = entry[1]
    entries[#entries + 1] = entry[2][2]
  end
end
local records = tostring(math.max(0, redis.call('HLEN', tree) - 4))
return {version, write, records, redis.call('HGET', history, known) or '', last, numbering, unpack(entries)}
