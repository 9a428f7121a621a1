// A running export reads the keys that the writer goes on changing. So it opens a hash, its undo
// log, in which the writer keeps each thing as it was before its first change.

/** The set that names the open undo logs, under the namespace. */
export const UNDO_LOGS = 'exports';

/** The field `records:<kind>:<id>`. The first is false if there was no such record. */
export type OldRecord = [
  json: string | false,
  live: number,
  endedAtMs: string | false,
  rank: string | false,
];

/**
 * Lua for the start of the commit script, whose keys and arguments it reads. A job's blobs are
 * kept in the field `blobs:<job>`, as names and texts in turn. An expired log is forgotten.
 */
export const KEEP_UNDO_LOGS = `
  local space = string.sub(KEYS[1], 1, -1 - #'meta')
  local function keep(log, first, last)
    local key = ARGV[first + 1]
    local name, owner = string.match(key, '^(%a+)%d*:(.+)$', #space + 1)
    local function once(field, read)
      if redis.call('HEXISTS', log, field) == 1 then return end
      redis.call('HSET', log, field, cjson.encode(read()))
    end
    if name == 'blobs' then
      once('blobs:' .. owner, function() return redis.call('HGETALL', key) end)
    elseif name == 'records' then
      for at = first + 2, last, ARGV[first] == 'HSET' and 2 or 1 do
        local id = ARGV[at]
        once('records:' .. owner .. ':' .. id, function() return {
          redis.call('HGET', KEYS[2] .. owner, id),
          redis.call('SISMEMBER', space .. 'live:' .. owner, id),
          redis.call('ZSCORE', space .. 'ended:' .. owner, id),
          redis.call('ZSCORE', space .. 'ranks:' .. owner, id)} end)
      end
    end
  end
  for _, log in ipairs(redis.call('SMEMBERS', space .. '${UNDO_LOGS}')) do
    local open, at = redis.call('EXISTS', log) == 1, 2
    if not open then redis.call('SREM', space .. '${UNDO_LOGS}', log) end
    while open and at <= #ARGV do
      local last = at + tonumber(ARGV[at])
      keep(log, at + 1, last)
      at = last + 1
    end
  end`;
