package definition

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/recalc/recalc/internal/jsonpick"
)

const (
	maxReported = 20
	// maxVisits bounds the work that aliases of aliases can ask for.
	maxVisits = 1_000_000
)

// parser collects a file's faults, so that one run reports them all.
type parser struct {
	name   string
	env    func(string) (string, bool)
	faults map[int]error // the first of each line: later ones tend to follow from it
	visits int
	quotas []*quota
}

func (p *parser) err() error {
	var errs []error
	for _, line := range slices.Sorted(maps.Keys(p.faults)) {
		errs = append(errs, p.faults[line])
	}
	return errors.Join(errs[:min(len(errs), maxReported)]...)
}

// node is a place in the file. Its readers return the zero value where the
// file has nothing, or has a fault, which they record.
type node struct {
	p    *parser
	yaml *yaml.Node // nil where the file has nothing
	key  string
	path string
	line int
}

func (n node) set() bool { return n.yaml != nil }

func (n node) is(kind yaml.Kind) bool { return n.set() && n.yaml.Kind == kind }

func (n node) failf(format string, args ...any) {
	if n.p.faults[n.line] != nil {
		return
	}
	where := fmt.Sprintf("%s:%d: ", n.p.name, n.line)
	if n.path != "" {
		where += n.path + ": "
	}
	n.p.faults[n.line] = errors.New(where + fmt.Sprintf(format, args...))
}

// reject quotes the value as it is written, so that no variable's value shows.
func (n node) reject(fix string) {
	n.failf("%q is not valid; %s", n.yaml.Value, fix)
}

func (n node) child(key string, value *yaml.Node, line int) node {
	if value != nil && value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	if n.p.visits++; n.p.visits > maxVisits {
		n.failf("the file's aliases expand to over %d values", maxVisits)
		value = nil
	}
	return node{p: n.p, yaml: value, key: key, path: strings.TrimPrefix(n.path+"."+key, "."), line: line}
}

// entries returns a mapping's values in order, with those it merges by "<<".
func (n node) entries() []node {
	return n.mergedEntries(nil)
}

func (n node) mergedEntries(within []*yaml.Node) []node {
	if !n.set() {
		return nil
	}
	if !n.is(yaml.MappingNode) || slices.Contains(within, n.yaml) {
		n.failf("must be a mapping: indented lines of key: value, or {key: value}")
		return nil
	}
	var own, merged []node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		key := pair[0]
		entry := n.child(key.Value, pair[1], key.Line)
		switch {
		case key.Kind != yaml.ScalarNode:
			n.failf("has a key that is not text; put quotes around a value that starts with {")
		case key.Tag == "!!merge":
			for _, other := range entry.items() {
				other.path = n.path
				merged = append(merged, other.mergedEntries(append(within, n.yaml))...)
			}
		case lines[key.Value] != 0:
			entry.failf("is already set on line %d; remove one", lines[key.Value])
		default:
			lines[key.Value] = key.Line
			own = append(own, entry)
		}
	}
	merged = slices.DeleteFunc(merged, func(m node) bool {
		overridden := lines[m.key] != 0
		lines[m.key] = m.line
		return overridden
	})
	return append(merged, own...)
}

// items returns a list's values, or a single value as a list of one.
func (n node) items() []node {
	if !n.set() {
		return nil
	}
	if !n.is(yaml.SequenceNode) {
		return []node{n}
	}
	if len(n.yaml.Content) == 0 {
		n.failf("the list is empty; add a value, or remove it")
	}
	var items []node
	for i, item := range n.yaml.Content {
		items = append(items, n.child(strconv.Itoa(i), item, item.Line))
	}
	return items
}

// mapping is a node with a fixed set of keys.
type mapping struct {
	node
	values map[string]node
	// unclear is set after a fault that would explain a missing key.
	unclear bool
}

func (n node) mapping(keys ...string) mapping {
	m := mapping{node: n, values: map[string]node{}, unclear: !n.is(yaml.MappingNode)}
	for _, entry := range n.entries() {
		if !slices.Contains(keys, entry.key) {
			entry.failf("unknown key; the keys here are %s", strings.Join(keys, ", "))
			m.unclear = true
			continue
		}
		m.values[entry.key] = entry
	}
	return m
}

func (m mapping) get(key string) node {
	if value, ok := m.values[key]; ok {
		return value
	}
	return m.child(key, nil, m.line)
}

func (m mapping) need(key, example string) node {
	value := m.get(key)
	if !value.set() && !m.unclear {
		m.failf("%s is missing; add, for example, %s: %s", key, key, example)
	}
	return value
}

// atMostOne returns whichever of keys is set.
func (m mapping) atMostOne(keys ...string) (chosen node) {
	for _, key := range keys {
		if value := m.get(key); value.set() {
			if chosen.set() {
				value.failf("cannot be combined with %s; keep one", chosen.key)
			}
			chosen = value
		}
	}
	return chosen
}

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\}(/?))?`)

// scalar returns the node's text, which may be empty, with variables filled
// in. That happens after the YAML is parsed, so a variable stays one value.
func (n node) scalar() (text string, ok bool) {
	if !n.set() {
		return "", false
	}
	if !n.is(yaml.ScalarNode) || n.yaml.Tag == "!!null" {
		n.failf("needs a single value; give it one, or remove the key")
		return "", false
	}
	ok = true
	text = variable.ReplaceAllStringFunc(n.yaml.Value, func(found string) string {
		if found == "$${" {
			return "${"
		}
		parts := variable.FindStringSubmatch(found)
		name, fallback, slash := parts[1], parts[2], parts[3]
		if name == "" {
			n.failf(`write a variable as ${NAME} or ${NAME:-default}, and a plain "${" as "$${"`)
			ok = false
			return ""
		}
		value, _ := n.p.env(name)
		if value == "" && fallback == "" {
			n.failf("the variable %s is not set; set it, or give a default with ${%s:-default}", name, name)
			ok = false
		} else if value == "" {
			value = fallback[len(":-"):]
		}
		if strings.Contains(value, "://") { // A base URL may end with a slash.
			value = strings.TrimSuffix(value, slash)
		}
		return value + slash
	})
	return text, ok
}

// text returns a value that may not be empty.
func (n node) text() string {
	text, ok := n.scalar()
	if !ok {
		return ""
	}
	if text == "" {
		n.failf("is empty; give it a value, or remove the key")
	}
	return text
}

// says reports whether the node is the given word, where a mapping could also stand.
func (n node) says(word string) bool {
	return n.is(yaml.ScalarNode) && n.text() == word
}

func (n node) oneOf(words ...string) string {
	text := n.text()
	if text != "" && !slices.Contains(words, text) {
		n.reject("use one of " + strings.Join(words, ", "))
		return ""
	}
	return text
}

func (n node) boolean() bool {
	return strings.EqualFold(n.oneOf("true", "false", "True", "False", "TRUE", "FALSE"), "true")
}

func (n node) integer(least, most int) int {
	text := n.text()
	i, err := strconv.Atoi(text)
	if text != "" && (err != nil || i < least || i > most) {
		n.reject(fmt.Sprintf("use a whole number from %d to %d", least, most))
		return 0
	}
	return i
}

func (n node) duration(least time.Duration) time.Duration {
	text := n.text()
	d, err := time.ParseDuration(text)
	if text != "" && (err != nil || d < least) {
		n.reject(fmt.Sprintf("use a duration of %s or more with its unit, such as 500ms, 30s, 5m or 24h", least))
		return 0
	}
	return d
}

// pointerOrRoot returns a pointer that may be "", the whole row or reply.
func (n node) pointerOrRoot() Pointer {
	text, _ := n.scalar()
	return n.parsePointer(text)
}

func (n node) pointer() Pointer {
	return n.parsePointer(n.text())
}

func (n node) parsePointer(text string) Pointer {
	pointer, err := jsonpick.ParsePointer(text)
	if err != nil {
		n.failf("%v", err)
	}
	return pointer
}

// file returns a path, which if relative starts at the file's own folder.
func (n node) file() string {
	path := n.text()
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(n.p.name), path)
}
