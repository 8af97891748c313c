package recalc

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/status"
)

// maxQuery fits limits.IDsPerRead UUIDs, and keeps a request's first line
// under the 8 KiB that common proxies accept.
const maxQuery = 8000

// GetMany returns the values of any number of ids, read through the cache in as
// few requests as they fit. An id that fails is in Errors, and fails no other.
func (c *Client) GetMany(ctx context.Context, name string, ids ...string) (status.Values, error) {
	all := status.Values{Values: map[string]json.RawMessage{}, Errors: map[string]status.Failure{}}
	for len(ids) > 0 {
		var parameters []string
		size := 0
		for _, id := range ids[:min(len(ids), limits.IDsPerRead)] {
			parameter := "id=" + url.QueryEscape(id)
			if size += len(parameter) + 1; size > maxQuery && len(parameters) > 0 {
				break
			}
			parameters = append(parameters, parameter)
		}
		part, err := c.call[status.Values](ctx, request{method: http.MethodGet, path: aggregatePath(name) + "/values?" + strings.Join(parameters, "&")})
		if err != nil {
			return status.Values{}, err
		}
		maps.Copy(all.Values, part.Values)
		maps.Copy(all.Errors, part.Errors)
		ids = ids[len(parameters):]
	}
	return all, nil
}
