-- Moves the deadlines of claims that still exist.
-- ARGV: claim ms, then tokens. Reply: the tokens that are gone. Safe to repeat.
despiteFull()
local deadline, lost = clock() + ARGV[1], {}
for i = 2, #ARGV do
  if redis.call('ZSCORE', claims, ARGV[i]) then
    redis.call('ZADD', claims, deadline, ARGV[i])
  else
    lost[#lost + 1] = ARGV[i]
  end
end
return lost
