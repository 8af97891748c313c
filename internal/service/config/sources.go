package config

import (
	"context"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/source"
	"github.com/recalc/recalc/internal/pg"
)

// Sources is where an aggregate's values and its list of ids come from. Each
// may be a URL or a query.
type Sources struct {
	recalc.Source
	List func(ctx context.Context, each func(id string) error) error
	// Queries runs those that are queries. It is nil if none is.
	Queries *pg.Source
	// Close drops the idle connections to URLs.
	Close func()
}

// OpenSources returns the aggregate's sources, and calls none. cfg is for those that are URLs.
func (a Aggregate) OpenSources(databases pg.Databases, cfg source.Config) (Sources, error) {
	queries := databases.Source(a.Name)
	s := Sources{Source: queries, Queries: queries, List: noSweep, Close: func() {}}
	if !a.Source.IsQuery {
		client, err := source.New(a.Definition, cfg)
		if err != nil {
			return Sources{}, err
		}
		s = Sources{Source: client, List: client.List, Close: client.Close}
	}
	if a.Sweep != nil && a.Sweep.IsQuery {
		s.List, s.Queries = queries.List, queries
	}
	return s, nil
}

func noSweep(context.Context, func(string) error) error { return recalc.ErrNoSweep }
