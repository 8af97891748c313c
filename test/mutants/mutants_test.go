// Package mutants shows that the tests guard the protocol's rules: it removes
// each rule in turn, through a build overlay, and expects a test to fail.
//
//	go -C test test ./mutants -v -mutate
package mutants

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var mutate = flag.Bool("mutate", false, "run the tests against each mutant, rather than only check that it still applies")

const model = "./model"

// mutant is the source without one rule. Each of its packages must notice.
type mutant struct {
	rule, file, with, without string
	packages                  []string
}

var mutants = []mutant{
	{
		"a 202 waits for the queue's replica", "queue/add.go",
		"addScript, args...).Confirmed()}", "addScript, args...)}", []string{"."},
	},
	{
		"a 202 waits for the replica of each entry's shard", "enqueue.go",
		"call.Confirmed()", "_ = call", []string{"."},
	},
	{
		"a 202 needs Expire confirmed", "clients/store/run.go",
		"if err := Run(ctx, first...); err != nil {", "if err := Run(ctx, first...); false {", []string{"."},
	},
	{
		"Expire marks the lease dirty", "internal/entries/expire.lua",
		"if held[i] and (", "if false and (", []string{"./internal/entries", model},
	},
	{
		"a no-cache read shares a worker's lease", "internal/entries/acquire.lua",
		"(fresh and string.sub(use, 1, 1) == 'r')", "fresh", []string{"./internal/entries"},
	},
	{
		"a token is sent once", "internal/entries/lease.go",
		"tokenCount.Add(1)", "tokenCount.Load()", []string{"./internal/entries", model},
	},
	{
		"only clean leases are renewed", "internal/entries/renew.lua",
		"held[i] == clean", "held[i] and string.sub(held[i], 2) == ARGV[1]", []string{"./internal/entries", model},
	},
	{
		"only its creator releases a lease", "internal/entries/lease.go",
		"return !l.shared }", "return true }", []string{"./internal/entries"},
	},
	{
		"loads are shared by entry and token", "internal/entries/share.go",
		" || r.token != lease.token", "", []string{"./internal/entries"},
	},
	{
		"a refused fill is done only if the entry is new", "internal/entries/fill.lua",
		" and tail ~= seen", "", []string{"./internal/entries", model},
	},
	{
		"a refused fill is done only if there is an entry", "internal/entries/fill.lua",
		" and tail ~= ''", "", []string{"./internal/entries", model},
	},
	{
		"a worker returns an id whose fill was refused", "internal/outcome/decide.go",
		"Decision{Outcome: Again}", "Decision{Outcome: Done}", []string{".", model},
	},
	{
		"a fill needs its lease", "internal/entries/fill.lua",
		"elseif not dirty and held[i] ~= '+' .. token then", "elseif false then", []string{"./internal/entries", model},
	},
	{
		"settling needs the claim", "queue/moves.lua",
		"if holder == token then", "if holder then", []string{"./queue", model},
	},
	{
		"the cap counts due ids", "queue/add.lua",
		"- waiting - sealed,", "- waiting,", []string{"./queue", model},
	},
	{
		"a posted id leaves the background lane", "queue/add.lua",
		"redis.call('SREM', background, unpack(ids)) > 0", "false", []string{"./queue"},
	},
	{
		"a failing id that is posted stays in the retry lane", "queue/add.lua",
		"if otherLanes and #ids > 0 then", "if false then", []string{"./queue"},
	},
	{
		"a pass takes no id from the retry lane", "queue/claim.lua",
		"elseif not (record and redis.call('ZSCORE', retrying, id)) then", "else if record then redis.call('ZREM', retrying, id) end", []string{"./queue"},
	},
	{
		"a very large change that is handed back is still a change", "queue/settle.lua",
		"if lane == 'changed' then", "if false then", []string{"./queue", model},
	},
	{
		"some slots are kept for live work", "internal/gate/slots.go",
		"return min(total-1, max(total/8, 1))", "return 0", []string{"./internal/gate"},
	},
	{
		"a materialized fill waits for the store's replicas", "internal/entries/fill.go",
		"part.script.Confirmed()", "_ = part", []string{"./internal/entries"},
	},
}

var failedTest = regexp.MustCompile(`(?m)^--- FAIL: (\w+)`)

func TestRemovingAnyRuleFailsATest(t *testing.T) {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	for _, m := range mutants {
		t.Run(m.rule, func(t *testing.T) {
			path := filepath.Join(root, m.file)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), m.with), "%s must hold %q once", m.file, m.with)
			if !*mutate {
				return
			}
			overlay := overlayOf(t, path, strings.Replace(string(source), m.with, m.without, 1))
			for _, pkg := range m.packages {
				cmd := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-failfast", "-count=1", "-timeout=90s", pkg)
				if pkg == model {
					cmd.Args = append(cmd.Args, "-rapid.shrinktime=1s")
				}
				cmd.Dir = root
				if pkg == model {
					cmd.Dir = filepath.Join(root, "test")
				}
				out, _ := cmd.CombinedOutput() // the output tells a failed test from a failed build
				if failed := failedTest.FindSubmatch(out); failed != nil {
					t.Logf("%s: caught by %s", pkg, failed[1])
				} else {
					t.Errorf("%s did not notice:\n%.2000s", pkg, out)
				}
			}
		})
	}
}

// overlayOf returns a file for go's -overlay flag that gives path the content.
func overlayOf(t *testing.T, path, content string) string {
	changed, overlay := filepath.Join(t.TempDir(), filepath.Base(path)), filepath.Join(t.TempDir(), "overlay.json")
	text, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: changed}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(changed, []byte(content), 0o600))
	require.NoError(t, os.WriteFile(overlay, text, 0o600))
	return overlay
}
