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
	// Close drops the idle connections to URLs.
	Close func()
}

// OpenSources returns the aggregate's sources, and calls none. cfg is for those that are URLs.
func (a Aggregate) OpenSources(databases pg.Databases, cfg source.Config) (Sources, error) {
	queries := databases.Source(a.Name)
	s := Sources{Source: queries, List: noSweep, Close: func() {}}
	if !a.Source.IsQuery {
		client, err := source.New(a.Definition, cfg)
		if err != nil {
			return Sources{}, err
		}
		s = Sources{client, client.List, client.Close}
	}
	if a.Sweep != nil && a.Sweep.IsQuery {
		s.List = queries.List
	}
	return s, nil
}

func noSweep(context.Context, func(string) error) error { return recalc.ErrNoSweep }
