# Lets agents read Redis, and set and delete keys by count; refuses broad key scans and flushes.
#
# It governs the tools of the `redis` map, whatever their server is named. Some of their names, such
# as `get` and `delete`, could be anyone's: without context.map, those count only on a server with
# "redis" in its name.

policy "redis.tools"
permit
  action tool [
    "*.get", "*.type", "*.info", "*.dbsize", "*.client_list", "*.hget", "*.hgetall", "*.hexists",
    "*.get_vector_from_hash", "*.json_get", "*.lrange", "*.llen", "*.smembers", "*.zrange",
    "*.xrange", "*.scan_keys", "*.scan_all_keys", "*.subscribe", "*.psubscribe", "*.read_messages",
    "*.unsubscribe", "*.get_indexes", "*.get_index_info", "*.get_indexed_keys_number",
    "*.vector_search_hash", "*.hybrid_search", "*.redis_get", "*.redis_keys", "*.redis_exists",
    "*.search_redis_documents", "*.set", "*.hset", "*.json_set", "*.zadd", "*.set_vector_in_hash",
    "*.redis_set", "*.lpush", "*.rpush", "*.sadd", "*.xadd", "*.xgroup_create",
    "*.create_vector_index_hash", "*.xreadgroup", "*.xack", "*.redis_delete", "*.delete", "*.hdel",
    "*.json_del", "*.lpop", "*.rpop", "*.srem", "*.zrem", "*.xdel", "*.lrem", "*.xgroup_destroy",
    "*.expire", "*.rename",
  ]
  unless { has context.map and context.map != "redis" }
  unless {
    not has context.map and not action like "*redis*.*" and (
      action like "*.get" or action like "*.type" or action like "*.info"
        or action like "*.subscribe" or action like "*.read_messages" or action like "*.unsubscribe"
        or action like "*.set" or action like "*.delete" or action like "*.expire"
        or action like "*.rename"
    )
  }

# A pattern that is left out means every key.
policy "redis.broad_scan"
forbid
  action tool ["*.scan_keys", "*.scan_all_keys", "*.redis_keys"]
  unless { has context.map and context.map != "redis" }
  when {
    not has context.arguments.pattern
    or context.arguments.pattern == ""
    or context.arguments.pattern like "\**"
    or context.arguments.pattern like "?*"
    or context.arguments.pattern like "[*"
  }
  reason "A key scan needs a pattern that begins with a fixed prefix, such as session:*"

# These names are Redis's alone, and a rule without a condition hides the tool.
policy "redis.flush"
forbid
  action tool ["*.flushall", "*.flushdb", "*.redis_flush*"]
  reason "Agents may not flush Redis; delete the keys by name"

policy "redis.other_flush"
forbid
  action tool ["*.*flush*", "*.*FLUSH*", "*.*Flush*"]
  when { has context.map and context.map == "redis" or action like "*redis*.*" }
  reason "Agents may not flush Redis; delete the keys by name"

policy "redis.write_budget"
require_approval
  action tool [
    "*.set", "*.hset", "*.json_set", "*.zadd", "*.set_vector_in_hash", "*.redis_set", "*.lpush",
    "*.rpush", "*.sadd", "*.xadd", "*.xgroup_create", "*.create_vector_index_hash", "*.xreadgroup",
    "*.xack",
  ]
  unless { has context.map and context.map != "redis" }
  unless { not has context.map and not action like "*redis*.*" and action like "*.set" }
  when temporal {
    count(
      (not has context.map or context.map == "redis") and (
        action like "*.hset" or action like "*.json_set" or action like "*.zadd"
          or action like "*.set_vector_in_hash" or action like "*.redis_set" or action like "*.lpush"
          or action like "*.rpush" or action like "*.sadd" or action like "*.xadd"
          or action like "*.xgroup_create" or action like "*.create_vector_index_hash"
          or action like "*.xreadgroup" or action like "*.xack"
          or (has context.map or action like "*redis*.*") and action like "*.set"
      )
    ) within interval '1 hour' per principal >= 200
  }
  reason "More than 200 writes to Redis in an hour need a person's approval"

# An expiry deletes its key, and a rename whatever had the new name.
policy "redis.delete_budget"
require_approval
  action tool [
    "*.redis_delete", "*.delete", "*.hdel", "*.json_del", "*.lpop", "*.rpop", "*.srem", "*.zrem",
    "*.xdel", "*.lrem", "*.xgroup_destroy", "*.expire", "*.rename",
  ]
  unless { has context.map and context.map != "redis" }
  unless {
    not has context.map and not action like "*redis*.*" and (
      action like "*.delete" or action like "*.expire" or action like "*.rename"
    )
  }
  when temporal {
    sum(
      if action like "*.redis_delete" and has context.arguments.keys
      then size(context.arguments.keys)
      else if has context.rows then abs(context.rows) else 1,
      (not has context.map or context.map == "redis") and (
        action like "*.redis_delete" or action like "*.hdel" or action like "*.json_del"
          or action like "*.lpop" or action like "*.rpop" or action like "*.srem"
          or action like "*.zrem" or action like "*.xdel" or action like "*.lrem"
          or action like "*.xgroup_destroy"
          or (has context.map or action like "*redis*.*") and (
            action like "*.delete" or action like "*.expire" or action like "*.rename"
          )
      )
    ) within interval '1 hour' per principal
      + (if action like "*.redis_delete" and has context.arguments.keys
        then size(context.arguments.keys)
        else if has context.rows then abs(context.rows) else 1) > 20
  }
  reason "More than 20 deletions from Redis in an hour need a person's approval"

# The expiry is the whole key's, not the added member's.
policy "redis.short_expiry"
require_approval
  action tool ["*.hset", "*.json_set", "*.lpush", "*.rpush", "*.sadd", "*.zadd", "*.xadd"]
  unless { has context.map and context.map != "redis" }
  when {
    has context.arguments.expire and context.arguments.expire < 60
    or has context.arguments.expire_seconds and context.arguments.expire_seconds < 60
    or has context.arguments.expiration and context.arguments.expiration < 60
  }
  reason "An expiry of under a minute deletes the whole key, and needs a person's approval"

policy "redis.publish"
require_approval
  action tool "*.publish"
  when {
    has context.map and context.map == "redis" or not has context.map and action like "*redis*.*"
  }
  reason "A message to a channel's subscribers needs a person's approval"

policy "redis.unmapped"
require_approval
  action tool "*.*"
  when { has context.map and context.map == "redis" }
  when { has context.guessed and context.guessed == true }
  reason "Nothing is known of what this tool does, so it needs a person's approval"

test "a read is allowed"
  principal agent "bot"
  action tool "cache.get"
  context { "map": "redis" }
  expect allow

test "a read is allowed without the proxy"
  principal agent "bot"
  action tool "cache.redis_get"
  context { "arguments": { "key": "a" } }
  expect allow

test "a name that could be anyone's gets no permit"
  principal agent "bot"
  action tool "crm.delete"
  expect deny

test "a scan under a prefix is allowed"
  principal agent "bot"
  action tool "redis.redis_keys"
  context { "arguments": { "pattern": "session:*" } }
  expect allow

test "a scan of every key is refused"
  principal agent "bot"
  action tool "redis.redis_keys"
  context { "arguments": { "pattern": "*" } }
  expect deny

test "so is one without a pattern"
  principal agent "bot"
  action tool "cache.scan_all_keys"
  context { "map": "redis", "arguments": {} }
  expect deny

test "so is one that begins with any character"
  principal agent "bot"
  action tool "cache.scan_keys"
  context { "arguments": { "pattern": "?*" } }
  expect deny

test "so is one that begins with a class"
  principal agent "bot"
  action tool "cache.scan_keys"
  context { "arguments": { "pattern": "[a-z]*" } }
  expect deny

test "a flush is refused, not held"
  principal agent "bot"
  action tool "cache.flush_db"
  context { "map": "redis", "guessed": true }
  expect deny

test "the 200th write is allowed"
  principal agent "bot"
  action tool "redis.set"
  given 199 calls
  expect allow

test "the 201st write is held"
  principal agent "bot"
  action tool "redis.set"
  given 200 calls { action tool "cache.hset" }
  expect require_approval

test "the 20th deletion is allowed"
  principal agent "bot"
  action tool "redis.redis_delete"
  context { "arguments": { "keys": ["a", "b", "c", "d"] } }
  given 4 calls
  expect allow

test "the 21st deletion is held"
  principal agent "bot"
  action tool "redis.redis_delete"
  context { "arguments": { "keys": ["a", "b", "c"] } }
  given 6 calls
  expect require_approval

test "an expiry counts as a deletion"
  principal agent "bot"
  action tool "cache.expire"
  context { "map": "redis" }
  given 20 calls { action tool "cache.delete" }
  expect require_approval

test "another server's deletions do not count"
  principal agent "bot"
  action tool "cache.delete"
  context { "map": "redis" }
  given 20 calls { context { "map": "custom" } }
  expect allow

test "a write that expires its key at once is held"
  principal agent "bot"
  action tool "cache.hset"
  context { "arguments": { "expire_seconds": 0 } }
  expect require_approval

test "a message is held"
  principal agent "bot"
  action tool "redis.publish"
  expect require_approval

test "an unmapped tool is held"
  principal agent "bot"
  action tool "cache.eval"
  context { "map": "redis", "guessed": true }
  expect require_approval
