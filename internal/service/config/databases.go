package config

import (
	"github.com/recalc/recalc/internal/pg"
)

// OpenDatabases returns the databases that the aggregates use, and connects to none yet.
func (d Definitions) OpenDatabases(env Env) (pg.Databases, error) {
	var users []*pg.Aggregate
	for _, a := range d.Aggregates {
		if a.SQL == nil {
			continue
		}
		user := &pg.Aggregate{Service: a.Settings.Service, Name: a.Name, Version: a.Settings.Version, FromFile: true, Spec: a.SQL}
		if a.Source.IsQuery {
			user.Concurrency = a.Settings.Concurrency
		}
		users = append(users, user)
	}
	// A variable's file is read again each time, since a password in it may be rotated.
	return pg.Open(users, func(name string) (string, bool) { return (&reader{env: env}).variable(name) })
}
