package store

import "github.com/redis/go-redis/v9"

// RestoreDriverLog undoes testenv's silencing of go-redis.
func RestoreDriverLog() { redis.SetLogger(&driverLog) }
