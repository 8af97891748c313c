package testenv

import "regexp"

var lasting = regexp.MustCompile(`_queues$|:(workers|owner|sweep|settings)\{|_recalc_(queue-)?heartbeat`)

// Lasting reports whether key is a record that does not grow with the work, and
// so is there while a fleet is at rest.
func Lasting(key string) bool { return lasting.MatchString(key) }
