package definition

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/recalc/recalc/internal/keys"
)

// DefaultLoadTimeout bounds a load whose definition has no LoadTimeout.
const DefaultLoadTimeout = time.Minute

// MaxFileBytes is the largest file that Parse reads.
const MaxFileBytes = 4 << 20

var (
	// Keys are names joined by "_" or ":", so a name holds neither.
	nameSyntax  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]{0,63}$`)
	curlyQuoted = regexp.MustCompile(`^[“‘„].*[”’“]$`)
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
	top := node{p: p, yaml: document, line: document.Line}.mapping("service", "keys", "aggregates")
	service := top.need("service", "billing")
	file := &File{Service: service.text(), Versioned: top.get("keys").oneOf("owner", "versioned") == "versioned"}
	if file.Service != "" {
		checkName(service, file.Service)
	}
	aggregates := top.need("aggregates", "{orderCount: {source: {url: URL}, fields: {orders: {op: count}}}}")
	for _, entry := range aggregates.entries() {
		file.Aggregates = append(file.Aggregates, parseDefinition(entry, file.Versioned))
	}
	if aggregates.set() && len(file.Aggregates) == 0 {
		aggregates.failf("is empty; define at least one")
	}
	if err := p.err(); err != nil {
		return nil, err
	}
	for _, def := range file.Aggregates {
		def.compile()
	}
	return file, nil
}

func parseYAML(data []byte) (*yaml.Node, error) {
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("the file is over %d MiB", MaxFileBytes>>20)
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

func syntaxFix(err error, data []byte) string {
	before, _, hardSpace := bytes.Cut(data, []byte("\u00a0"))
	switch message := err.Error(); {
	case hardSpace:
		return fmt.Sprintf("line %d has a no-break space, as text pasted from a web page may; retype it", bytes.Count(before, []byte("\n"))+1)
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")):
		return "remove the ``` lines around the file"
	case strings.Contains(message, "UTF-"), strings.Contains(message, "control characters"):
		return "save the file as UTF-8"
	case strings.Contains(message, "expected ','"):
		return "inside { } or [ ], put quotes around a value that holds ${NAME}, {id} or a comma"
	}
	return "indent with spaces, and put quotes around a value that starts with a symbol or holds \": \""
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
	m := n.mapping("source", "fields", "id_field", "empty", "refresh", "version", "sweep",
		"ttl", "batch_delay", "max_stale", "load_timeout", "max_queue_size", "concurrency", "max_attempts")
	d := &Definition{
		Name:         n.key,
		Version:      m.get("version").integer(1, 1_000_000),
		Source:       parseSource(m.need("source", `{url: "https://shop.example/orders?customer={id}"}`)),
		IDField:      cmp.Or(m.get("id_field").text(), "id"),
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
	if d.IDField == computedAt {
		m.get("id_field").failf("every value ends with %s; choose another name", computedAt)
	}
	parseFields(m.need("fields", "{orders: {op: count}}"), d)
	if d.Raw && m.get("id_field").set() {
		m.get("id_field").failf("has no effect with fields: raw; remove it")
	}
	// A raw reply of [] is stored as it is, unless the file says otherwise.
	empty := m.get("empty").oneOf("absent", "zero")
	d.EmptyZero = empty == "zero" || (empty == "" && d.Raw && d.Source.Bulk == nil)
	if sweep := m.get("sweep"); sweep.set() {
		d.Sweep = parseSweep(sweep, &d.Source)
	}
	return d
}

func parseFields(n node, d *Definition) {
	if d.Raw = n.says("raw"); d.Raw || !n.set() {
		return
	}
	for _, entry := range n.entries() {
		if entry.key == d.IDField || entry.key == computedAt {
			entry.failf("every value already has this field; choose another name, or rename the id with id_field")
		}
		d.Fields = append(d.Fields, parseField(entry))
	}
	if len(d.Fields) == 0 {
		n.failf("is empty; add a field such as orders: {op: count}, or write fields: raw")
	}
}

func parseField(n node) Field {
	m := n.mapping("op", "of", "where", "by", "round", "optional")
	f := Field{
		Name:     n.key,
		Op:       Op(m.need("op", "count").oneOf(string(Count), string(Sum), string(Avg), string(Min), string(Max), string(Distinct))),
		Of:       m.get("of").pointerOrRoot(),
		By:       m.get("by").pointer(),
		Round:    -1,
		Optional: m.get("optional").boolean(),
	}
	if f.Op != Count && f.Op != "" {
		m.need("of", "/total")
	}
	if round := m.get("round"); round.set() {
		if f.Round = round.integer(0, 100); f.Op == Count || f.Op == Distinct {
			round.failf("has no effect on a count; remove it")
		}
	}
	for _, entry := range m.get("where").entries() {
		f.where = append(f.where, parseCondition(entry))
	}
	return f
}

func parseCondition(n node) condition {
	c := condition{pointer: n.parsePointer(n.key), texts: map[string]bool{}}
	for _, item := range n.items() {
		if !item.is(yaml.ScalarNode) {
			item.failf("where tests equality only; give a value, or a list of values")
			continue
		}
		if item.yaml.Tag == "!!null" && item.yaml.Value != "" {
			c.null = true
			continue
		}
		text, _ := item.scalar()
		if item.yaml.Style == 0 && curlyQuoted.MatchString(item.yaml.Value) {
			item.failf(`curly quotes would be part of the text; use straight ones, or put straight ones around them`)
		}
		if item.yaml.Tag == "!!bool" {
			text = strings.ToLower(text)
		}
		c.texts[text] = true
		// Only JSON's spelling makes a number: the postcode 01234 is not 1234.
		if number, err := parseDecimal([]byte(text)); err == nil && item.yaml.Style == 0 && jsontext.Value(text).IsValid() {
			c.numbers = append(c.numbers, number)
		}
	}
	return c
}
