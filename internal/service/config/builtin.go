package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/keys"
)

// This file has all that sets the built-in aggregate apart from any other. Its
// two routes are in builtin.go of the API and of the Go client.

// BuiltInName is the aggregate that is served when no file is given. A file that
// defines one of this name takes over its routes and keys.
const BuiltInName = "categoryStats"

const (
	builtInService = "products-sync-service"
	// productsVariable has a default, which a file's ${PRODUCTS_SERVICE_URL} gets too.
	productsVariable = "PRODUCTS_SERVICE_URL"
)

const builtInYAML = `
service: ` + builtInService + `
aggregates:
  ` + BuiltInName + `:
    source:
      url: ${PRODUCTS_SERVICE_URL}/v1/products?category={id}
      auth: service-jwt
      rows: /data
    id_field: categoryId
    fields:
      productCount: {op: count}
      totalStock: {op: sum, of: /stock}
      averagePrice: {op: avg, of: /price, round: 2}
`

func (r *reader) builtInFile() (*definition.File, error) {
	return definition.Parse(productsVariable+", in the built-in aggregate", []byte(builtInYAML), r.variable)
}

func (r *reader) productsURL() string {
	return strings.TrimRight(cmp.Or(r.httpURL(productsVariable), "http://localhost:4002"), "/")
}

// asBuiltIn gives cfg the keys that other programs know the built-in aggregate
// by, and its rule for ids unless the file states one.
func asBuiltIn(cfg recalc.Config, stated keys.IDRule) recalc.Config {
	cfg.Service, cfg.Version, cfg.Sole, cfg.IDs = builtInService, 0, true, cmp.Or(stated, keys.LowerCase)
	return cfg
}

// Replaced returns the built-in aggregate's names if the file leaves it out, so
// that work still queued for it can be reported.
func (d Definitions) Replaced() []recalc.Config {
	if slices.ContainsFunc(d.Aggregates, func(a Aggregate) bool { return a.Name == BuiltInName }) {
		return nil
	}
	return []recalc.Config{asBuiltIn(recalc.Config{Name: BuiltInName}, 0)}
}

// checkBuiltInQuota refuses a quota that two services would each spend in full,
// since it is kept under its service's keys.
func (r *reader) checkBuiltInQuota(d Definitions) {
	i := slices.IndexFunc(d.Aggregates, func(a Aggregate) bool { return a.Name == BuiltInName && a.Settings.Quota != "" })
	if i < 0 {
		return
	}
	own := d.Aggregates[i].Settings
	for _, a := range d.Aggregates {
		if s := a.Settings; s.Quota == own.Quota && (s.Service != own.Service || s.Version != own.Version) {
			r.fault("RECALC_CONFIG", "%s keeps the keys of %s, so it cannot share the quota %s with %s; give it a rate, or another name",
				BuiltInName, builtInService, own.Quota, a.Name)
			return
		}
	}
}
