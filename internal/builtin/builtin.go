// Package builtin has all that sets categoryStats apart from any other aggregate.
// It is served when no file is given, and it keeps the keys and the routes that
// other programs know it by. A file that defines one of its name takes those over.
package builtin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/recalc/recalc/internal/keys"
)

// Its name, and the service that its keys start with.
const (
	Name    = "categoryStats"
	Service = "products-sync-service"
)

// It has two routes of its own, which take any valid token. An id follows ReadPath,
// and a body for EnqueuePath has up to MaxIDs ids under IDsField.
const (
	ReadPath    = "/v1/category-stats/"
	EnqueuePath = "/v1/recalculations"
	IDsField    = "categoryIds"
	MaxIDs      = 100
)

// URLVariable names the products service, here and in any file of aggregates.
const URLVariable = "PRODUCTS_SERVICE_URL"

// URL returns what ${PRODUCTS_SERVICE_URL} stands for, given the variable's value.
func URL(value string) string {
	return strings.TrimRight(cmp.Or(value, "http://localhost:4002"), "/")
}

// File is its definition, and FileName what a fault in that is blamed on.
const (
	FileName = URLVariable + ", in the built-in aggregate"
	File     = `
service: ` + Service + `
aggregates:
  ` + Name + `:
    source:
      url: ${` + URLVariable + `}/v1/products?category={id}
      auth: service-jwt
      rows: /data
    id_field: categoryId
    fields:
      productCount: {op: count}
      totalStock: {op: sum, of: /stock}
      averagePrice: {op: avg, of: /price, round: 2}
`
)

// Keys returns its keys, whatever a file's service and version are. stated is the
// rule for ids that the file gives it, or 0.
func Keys(stated keys.IDRule) keys.Aggregate {
	return keys.Aggregate{Service: Service, Name: Name, IDs: cmp.Or(stated, keys.LowerCase), Sole: true}
}

// ReadsAnySpelling reports whether a read of an id that breaks the named aggregate's
// rule goes to the source, uncached. Other aggregates refuse it.
func ReadsAnySpelling(name string) bool { return name == Name }

// ErrAppID refuses it in a file that has an app_id_prefix.
var ErrAppID = fmt.Errorf("%s keeps the keys of %s, which app_id_prefix forbids; give it another name", Name, Service)

// CheckQuota says whether it can share a quota with other. A quota is kept under its
// service's keys, so two services would each spend it in full.
func CheckQuota(quota string, other keys.Namespace) error {
	if other.Service == Service && other.Version == 0 {
		return nil
	}
	return fmt.Errorf("%s keeps the keys of %s, so it cannot share the quota %s with %s; give it a rate, or another name", Name, Service, quota, other.Name)
}
