package definition

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/limits"
)

// DefaultLoadTimeout bounds a load whose definition has no LoadTimeout.
const DefaultLoadTimeout = limits.LoadTimeout

// MaxFileBytes is the largest file that Parse reads.
const MaxFileBytes = 4 << 20

var (
	// Keys are names joined by "_" or ":", so a name holds neither.
	nameSyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]{0,63}$`)
)

// Parse reads a file of aggregates, in YAML or JSON. name is its path, for
// messages and for the paths inside it; env looks up its ${VARIABLES}. The
// error lists every fault with its line and its fix.
func Parse(name string, data []byte, env func(string) (string, bool)) (*File, error) {
	document, err := parseYAML(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p := &parser{name: name, env: env, faults: map[int]error{}}
	top := node{p: p, yaml: document, line: document.Line}.mapping("service", "keys", "app_id_prefix", "quotas", "aggregates")
	service := top.need("service", "billing")
	file := &File{Service: service.text(), Versioned: top.get("keys").oneOf("owner", "versioned") == "versioned"}
	if file.Service != "" {
		checkName(service, file.Service)
		file.AppIDPrefix = parseAppIDPrefix(top.get("app_id_prefix"), file)
	}
	p.quotas = parseQuotas(top.get("quotas"))
	aggregates := top.need("aggregates", "{orderCount: {source: {url: URL}, fields: {orders: {op: count}}}}")
	entries := aggregates.entries()
	for _, entry := range entries {
		file.Aggregates = append(file.Aggregates, parseDefinition(entry, file.Versioned))
	}
	if aggregates.set() && len(file.Aggregates) == 0 {
		aggregates.failf("is empty; define at least one")
	}
	p.checkQuotasAreUsed()
	if err := p.err(); err != nil {
		return nil, err
	}
	for i, def := range file.Aggregates {
		def.Fingerprint = fingerprint(entries[i])
		def.compile()
	}
	return file, nil
}

func parseYAML(data []byte) (*yaml.Node, error) {
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("the file is over %d MiB", MaxFileBytes>>20)
	}
	if jsonpick.Valid(bytes.TrimPrefix(data, []byte("\uFEFF"))) {
		data = jsonEscape.ReplaceAllFunc(data, unescapeForYAML)
	}
	var found *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && found == nil:
			return nil, errors.New("the file is empty; it needs service and aggregates")
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, fmt.Errorf("%w; %s", err, syntaxFix(err, data))
		case document.Content[0].Tag == "!!null":
		case found != nil:
			return nil, fmt.Errorf("line %d: a second document starts here; put every aggregate in the first", document.Line)
		default:
			found = document.Content[0]
		}
	}
}

// jsonEscape matches an escaped backslash, and the escapes of JSON that the YAML parser
// refuses: a slash, and a character that is written as two halves.
var jsonEscape = regexp.MustCompile(`\\[\\/]|(?i:\\ud[89ab]..\\ud[c-f]..)`)

func unescapeForYAML(escape []byte) []byte {
	if escape[1] == '\\' {
		return escape
	}
	return jsonpick.Unquote(fmt.Appendf(nil, `"%s"`, escape))
}

var jsonComment = regexp.MustCompile(`(?m)^\s*(//|/\*)`)

func syntaxFix(err error, data []byte) string {
	before, _, hardSpace := bytes.Cut(data, []byte("\u00a0"))
	switch message := err.Error(); {
	case hardSpace:
		return fmt.Sprintf("line %d has a no-break space, as text pasted from a web page may; retype it", bytes.Count(before, []byte("\n"))+1)
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")):
		return "remove the ``` lines around the file"
	case jsonComment.Match(data):
		return "remove the comments that start with // or /*; in YAML, one starts with #"
	case strings.Contains(message, "UTF-"), strings.Contains(message, "control characters"):
		return "save the file as UTF-8"
	case strings.HasSuffix(message, "expected key"):
		return "check the indentation and the quotes of that line"
	case strings.Contains(message, "expected ','"):
		return "inside { } or [ ], put quotes around a value that holds ${NAME}, {id} or a comma"
	}
	return "indent with spaces, and put quotes around a value that starts with a symbol or holds \": \""
}

func parseAppIDPrefix(n node, file *File) string {
	prefix, ns := n.text(), keys.Namespace{Service: file.Service}
	if file.Versioned {
		ns.Version = 1
	}
	if err := ns.CheckAppID(prefix); prefix != "" && err != nil {
		n.failf("%v", err)
	}
	return prefix
}

func checkName(n node, name string) {
	if !nameSyntax.MatchString(name) {
		n.failf(`a name is up to 64 letters, digits, "-" and ".", with no "_"; write it like customerSpend or customer-spend`)
	}
}

func parseDefinition(n node, versioned bool) *Definition {
	checkName(n, n.key)
	if slices.Contains(keys.Reserved, n.key) {
		n.failf("recalc's own keys use this name; choose one other than %s", strings.Join(keys.Reserved, ", "))
	}
	m := n.mapping("source", "fields", "ids", "id_field", "empty", "refresh", "version", "sweep", "materialize", "webhook", "database", "watch",
		"ttl", "batch_delay", "max_stale", "load_timeout", "max_queue_size", "concurrency", "max_attempts")
	d := &Definition{
		Name:         n.key,
		Version:      m.get("version").integer(1, 1_000_000),
		Source:       parseSource(m.need("source", `{url: "https://shop.example/orders?customer={id}"}`)),
		Keep:         m.get("refresh").oneOf("invalidate", "keep") == "keep",
		TTL:          m.get("ttl").duration(time.Second),
		MaxStale:     m.get("max_stale").duration(time.Millisecond),
		MaxQueueSize: m.get("max_queue_size").integer(1, 100_000_000),
		Concurrency:  m.get("concurrency").integer(1, 10_000),
		MaxAttempts:  m.get("max_attempts").integer(1, 1_000_000),
	}
	if d.LoadTimeout = m.get("load_timeout").duration(time.Second); d.LoadTimeout == 0 && d.Source.Timeout > DefaultLoadTimeout {
		d.LoadTimeout = d.Source.Timeout
	}
	if versioned {
		d.Version = max(d.Version, 1)
	} else if d.Version != 0 {
		m.get("version").failf("has no effect on these keys; add keys: versioned at the top, or remove it")
	}
	if delay := m.get("batch_delay"); delay.set() {
		d.BatchDelay = new(delay.duration(0))
		if d.MaxStale != 0 && d.MaxStale <= *d.BatchDelay {
			m.get("max_stale").failf("must exceed batch_delay; use %s or so", *d.BatchDelay+5*time.Second)
		}
	}
	d.Webhook = parseWebhook(m.get("webhook"))
	d.IDs = parseIDs(m.get("ids"), &d.Source)
	d.Shape = parseShape(m, &d.Source)
	d.SQL = parseSQL(m, d)
	if sweep := m.get("sweep"); sweep.set() && !d.Source.IsQuery && !isQuery(sweep) {
		d.Sweep = parseSweep(sweep, &d.Source)
	}
	d.Materialize = parseMaterialize(m, d)
	return d
}
