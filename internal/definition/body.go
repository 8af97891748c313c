package definition

import (
	"encoding/json/jsontext"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Body is a JSON value with places for ids, and for the cursor or number of a page.
type Body struct {
	kind    bodyKind
	key     string   // in its object
	members []*Body  // of an object or an array
	literal string   // JSON
	around  []string // the text around each id
	paged   bool     // a page's position takes its place
}

type bodyKind int

const (
	bodyLiteral bodyKind = iota // with no literal, it is left out
	bodyObject
	bodyArray
	bodyText // a string that holds the id, or the ids with commas
	bodyNumber
	bodyTexts // an array of the ids
	bodyNumbers
)

// Append adds the JSON that asks for ids. position is JSON too; without it, the
// place for it holds what the file has there, if anything.
func (b *Body) Append(dst []byte, ids []string, position []byte) []byte {
	if b.paged && position != nil {
		return append(dst, position...)
	}
	switch b.kind {
	case bodyObject, bodyArray:
		return b.appendMembers(dst, ids, position)
	case bodyText:
		return appendString(dst, strings.Join(b.around, strings.Join(ids, ",")))
	case bodyNumber:
		return append(dst, ids[0]...)
	case bodyNumbers:
		return append(dst, "["+strings.Join(ids, ",")+"]"...)
	case bodyTexts:
		dst = append(dst, '[')
		for _, id := range ids {
			dst = append(appendString(dst, id), ',')
		}
		return append(dst[:len(dst)-1], ']')
	}
	return append(dst, b.literal...)
}

func (b *Body) appendMembers(dst []byte, ids []string, position []byte) []byte {
	brackets := "[]"
	if b.kind == bodyObject {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	start := len(dst)
	for _, member := range b.members {
		if member.kind == bodyLiteral && member.literal == "" && position == nil {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if b.kind == bodyObject {
			dst = append(appendString(dst, member.key), ':')
		}
		dst = member.Append(dst, ids, position)
	}
	return append(dst, brackets[1])
}

func appendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // It reports only that it replaced invalid UTF-8.
	return dst
}

// markPaged makes the value at pointer take a page's position, and adds the
// objects that lead there. It reports false if something else is in the way.
func (b *Body) markPaged(pointer Pointer) bool {
	for _, step := range pointer.Steps() {
		i := slices.IndexFunc(b.members, func(m *Body) bool { return m.key == step })
		if i < 0 {
			if b.kind != bodyObject && (b.kind != bodyLiteral || b.literal != "") {
				return false
			}
			b.kind, i = bodyObject, len(b.members)
			b.members = append(b.members, &Body{key: step})
		}
		b = b.members[i]
	}
	b.paged = true
	return b.kind == bodyLiteral || (b.kind == bodyArray && len(b.members) == 0)
}

// bodyParser reads an endpoint's body, and notes where it uses the id.
type bodyParser struct {
	place string // "{id}", "{ids}" or none
	uses  []idUse
}

// maxBodyDepth stops a body that holds itself through an alias.
const maxBodyDepth = 64

var (
	bodyPlaceholder = regexp.MustCompile(`\{+ *(?i:ids?)(:\w+)? *\}+`)
	graphQL         = regexp.MustCompile(`^\s*([{#]|(query|mutation|fragment)\b)`)
	// inQuery is a placeholder where GraphQL takes a value. Elsewhere, {id} selects a field.
	inQuery = regexp.MustCompile(`:[\s\[]*("[^"\n]*)?\{ids?(:number)?\}`)
	// operatorKey stands between the name of a filter and its value.
	operatorKey = regexp.MustCompile(`^[$_]?(eq|equals|equalTo|value)$`)
)

func (p *bodyParser) parse(n node) *Body {
	if !n.is(yaml.MappingNode) && !n.is(yaml.SequenceNode) {
		n.failf(`write the JSON without quotes around it, as in body: {customer: "{id}"}`)
	}
	return p.value(n, "", 0)
}

// value reads one value. name is the nearest key that could name a filter.
func (p *bodyParser) value(n node, name string, depth int) *Body {
	b := &Body{key: n.key}
	var members []node
	switch {
	case !n.set():
	case depth == maxBodyDepth:
		n.failf("nests over %d levels deep", maxBodyDepth)
	case n.is(yaml.MappingNode):
		b.kind, members = bodyObject, n.entries()
		if len(members) == 1 && (members[0].key == "id" || members[0].key == "ids") && members[0].is(yaml.ScalarNode) && members[0].yaml.Value == "" && members[0].yaml.Style == 0 {
			n.failf(`put quotes around "{%s}"`, members[0].key)
		}
	case n.is(yaml.SequenceNode):
		if b.kind = bodyArray; len(n.yaml.Content) > 0 {
			members = n.items()
		}
	case n.yaml.Tag == "!!null":
		b.literal = "null"
	default:
		p.scalar(b, n, name)
	}
	for _, member := range members {
		inner := name
		if b.kind == bodyObject && !operatorKey.MatchString(member.key) {
			inner = strings.TrimSuffix(member.key, ".keyword")
		}
		b.members = append(b.members, p.value(member, inner, depth+1))
	}
	return b
}

func (p *bodyParser) scalar(b *Body, n node, name string) {
	text, _ := n.scalar()
	if n.yaml.Tag == "!!bool" {
		text = strings.ToLower(text)
	}
	found := bodyPlaceholder.FindAllString(text, -1)
	bulk, number := p.place == "{ids}", text == strings.Replace(p.place, "}", ":number}", 1)
	switch {
	case n.key == "query" && graphQL.MatchString(text) && found != nil && text != found[0]:
		if inQuery.MatchString(text) {
			n.failf(`an id is never written into a query's text; declare a variable such as $id, and add variables: {id: "{id}"}`)
		}
		b.literal = string(appendString(nil, text))
	case found == nil && n.yaml.Style == 0 && text != "" && !strings.ContainsAny(text[:1], `"{[`) && jsontext.Value(text).IsValid():
		b.literal = text
	case found == nil:
		b.literal = string(appendString(nil, text))
	case number && bulk:
		b.kind, p.uses = bodyNumbers, append(p.uses, idUse{whole: true, number: true})
	case number:
		b.kind, p.uses = bodyNumber, append(p.uses, idUse{whole: true, number: true, name: name})
	case text == p.place && bulk:
		b.kind, p.uses = bodyTexts, append(p.uses, idUse{whole: true})
	default:
		if err := checkPlaceholders(strings.Join(found, " "), p.place); err != nil || !strings.Contains(text, p.place) {
			n.failf(`%s is not filled in; a source takes "{id}" or "{id:number}", and with bulk "{ids}" or "{ids:number}"`, found[0])
		}
		if b.kind, b.around = bodyText, strings.Split(text, p.place); text != p.place {
			name = filterBefore(b.around[0])
		}
		p.uses = append(p.uses, idUse{whole: text == p.place, name: name})
	}
}
