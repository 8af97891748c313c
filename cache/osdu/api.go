package osdu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/recalc/recalc/cache"
)

// maxReplyBytes is far above any list of partitions or of properties.
const maxReplyBytes = 4 << 20

// property's value may be a string or a number.
type property struct {
	Sensitive bool
	Value     json.RawMessage
}

func (p *Partitions) list(ctx context.Context) ([]string, error) {
	ids, err := p.get[[]string](ctx, "/partitions")
	if len(ids) > maxPartitions {
		return nil, fmt.Errorf("there are %d, past the limit of %d", len(ids), maxPartitions)
	}
	return ids, err
}

func (p *Partitions) ask(ctx context.Context, id string) (t cache.Timing, err error) {
	properties, err := p.get[map[string]property](ctx, "/partitions/"+url.PathEscape(id))
	if err != nil {
		return t, err
	}
	for _, field := range []struct {
		suffix string
		into   *time.Duration
		zero   time.Duration // what 0 ms means, since a zero field overrides nothing
	}{
		{"-ttl", &t.TTL, time.Millisecond},
		{"-flush-ttl-base", &t.ExpireAfter, time.Millisecond},
		{"-flush-ttl-jitter", &t.ExpireJitter, cache.NoJitter},
	} {
		name := p.cfg.Prefix + field.suffix
		prop, set := properties[name]
		if !set {
			continue
		}
		ms, err := strconv.ParseUint(strings.Trim(string(prop.Value), `" `), 10, 32)
		if err != nil || prop.Sensitive {
			return t, fmt.Errorf("%s must be a whole number of milliseconds, and not sensitive", name)
		}
		if *field.into = time.Duration(ms) * time.Millisecond; ms == 0 {
			*field.into = field.zero
		}
		if err := t.Validate(); err != nil {
			return t, fmt.Errorf("%s is %d milliseconds: %w", name, ms, err)
		}
	}
	return t, nil
}

// get shows no part of a reply in its errors: properties include secrets' names.
func (p *Partitions) get[T any](ctx context.Context, path string) (value T, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.cfg.URL+path, nil)
	if err != nil {
		return value, err
	}
	if p.cfg.Token != nil {
		token, err := p.cfg.Token(ctx)
		if err != nil {
			return value, fmt.Errorf("get a token: %w", err)
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := p.client.Do(req)
	if err != nil {
		return value, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return value, fmt.Errorf("the service answered %d", reply.StatusCode)
	}
	var decoded *T
	if err := json.NewDecoder(io.LimitReader(reply.Body, maxReplyBytes)).Decode(&decoded); err != nil || decoded == nil {
		return value, errors.New("the reply is cut off, over 4 MiB or not the partition API's JSON")
	}
	return *decoded, nil
}
