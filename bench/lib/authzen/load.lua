-- wrk script: sends the bodies in file BODIES in turn, and counts each answer that is no allow.
-- Prints the requests a second, the requests in all, and the failures.
local requests, turn, threads = {}, 0, {}
wrong = 0

function setup(thread) table.insert(threads, thread) end

function init()
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Authorization"] = "Bearer " .. os.getenv("TOKEN")
  for body in io.lines(os.getenv("BODIES")) do
    table.insert(requests, wrk.format("POST", nil, nil, body))
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status, _, body)
  if status ~= 200 or not body:find('"decision":%s*true') then wrong = wrong + 1 end
end

function done(summary)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do failures = failures + thread:get("wrong") end
  print(("%.0f %d %d"):format(1e6 * summary.requests / summary.duration, summary.requests, failures))
end
