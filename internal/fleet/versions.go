package fleet

import (
	"context"
	_ "embed"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/lua"
)

//go:embed versions.lua
var versionsLua string

var versionsScript = lua.New(versionsLua)

const (
	// AnnounceEvery is how often a live version must Announce itself.
	AnnounceEvery = 15 * time.Second
	// versionSilence is how long a version still gets changes once all its replicas have stopped.
	versionSilence = time.Minute
)

// Version is what a replica must know of another version to pass changes on to it.
type Version struct {
	Number      int           `json:"-"`
	IDs         string        `json:"ids"`
	Capacity    int           `json:"capacity"`
	Window      time.Duration `json:"window"`
	MaxStale    time.Duration `json:"maxStale"`
	Materialize bool          `json:"materialize"`
}

// Versions is the list of the versions of one aggregate that are live.
type Versions struct {
	store *store.Store
	key   []string
}

// NewVersions returns the list that ns belongs on. It is kept on the cache's
// server, where reading it can share a round trip with a change's expiries.
func NewVersions(cache *store.Store, ns keys.Namespace) Versions {
	ns.Version = 1
	return Versions{cache, []string{ns.Join(keys.Own, ns.Name, "versions")}}
}

// Announce puts v on the list; again says that the caller has done so before. If v
// was off the list meanwhile, it may have missed changes, and Announce calls
// startOver. After an error or a crash, the next Announce does that.
func (l Versions) Announce(ctx context.Context, v Version, again bool, startOver func(ctx context.Context, reason string) error) error {
	description, err := json.Marshal(v)
	if err != nil {
		return err
	}
	number := strconv.Itoa(v.Number)
	missed, err := l.store.Call(versionsScript, l.key, number, string(description), itoa(versionSilence.Milliseconds()), strconv.FormatBool(again)).Run(ctx).Strings()
	if err != nil || missed[0] == "" {
		return err
	}
	reason := storeLost
	if missed[0] == "gone" {
		reason = versionReturned
	}
	if err := startOver(ctx, reason); err != nil {
		return err
	}
	return l.store.Command("hdel", l.key, "missed:"+number).Run(ctx).Err()
}

// Read prepares the call whose reply ParseVersions takes.
func (l Versions) Read() *store.Call { return l.store.Command("hgetall", l.key) }

// ParseVersions returns the live versions other than own, and the numbers of those that have gone.
func ParseVersions(read *store.Call, own int) (live []Version, gone []int, err error) {
	list, err := recordOf(read)
	for field, text := range list {
		var v Version
		if v.Number, _ = strconv.Atoi(field); v.Number <= 0 || v.Number == own {
			continue
		}
		if _, description, _ := strings.Cut(text, " "); json.Unmarshal([]byte(description), &v) == nil {
			live = append(live, v)
		} else {
			gone = append(gone, v.Number)
		}
	}
	return live, gone, err
}

// StartOverQueue begins a generation of the aggregate whose pending set is queueKey.
func StartOverQueue(ctx context.Context, s *store.Store, queueKey string, now time.Time, reason string) error {
	other := sharedBy(s, queueKey)
	r, err := recordOf(other.read().Run(ctx))
	if err == nil {
		_, err = other.change(ctx, r, func(r Record) (Record, error) { return r.startOver(now.UnixMilli(), reason, 0), nil })
	}
	return err
}
