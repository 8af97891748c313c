-- wrk's script. Arguments: a mode, a count and a first number.
--   enqueue  posts count ids (1 or 100) that no earlier request held
--   read     goes round the first count ids
--   many     goes round them 50 at a time
--   get      repeats the URL
-- Requests are cut up beforehand, so that each costs one concatenation at most.

function init(args)
  local mode, count, n = args[1], tonumber(args[2]), tonumber(args[3])
  local prepared, next_request = {}, nil
  if mode == "enqueue" then
    local ids, digits = {}, count == 1 and 8 or 6
    local hole, format = string.rep("#", digits), "%0" .. digits .. "d"
    for i = 1, count do ids[i] = '"c' .. hole .. (count == 1 and "" or string.format("%02d", i - 1)) .. '"' end
    wrk.headers["Content-Type"] = "application/json"
    local whole = wrk.format("POST", nil, nil, '{"categoryIds":[' .. table.concat(ids, ",") .. "]}")
    for piece in whole:gmatch("[^#]+") do prepared[#prepared + 1] = piece end
    next_request = function() return table.concat(prepared, string.format(format, n)) end
  elseif mode == "many" then
    for first = 0, count - 50, 50 do
      local ids = {}
      for i = 1, 50 do ids[i] = string.format("id=c%08d", first + i - 1) end
      prepared[#prepared + 1] = wrk.format("GET", wrk.path .. "?" .. table.concat(ids, "&"))
    end
    next_request = function() return prepared[n % #prepared + 1] end
  else
    for i = 1, count do prepared[i] = wrk.format("GET", mode == "read" and wrk.path .. string.format("c%08d", i - 1) or nil) end
    next_request = function() return prepared[n % count + 1] end
  end
  request = function()
    n = n + 1
    return next_request()
  end
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('RESULT {"Succeeded":%d,"Failed":%d,"Took":%d,"P99":%d}',
    summary.requests - e.status, e.status + e.connect + e.read + e.write + e.timeout,
    summary.duration * 1000, latency:percentile(99) * 1000))
end
