package spec

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const idsMark = "{ids}"

// Query is a user's SELECT, with the places where ids are bound.
type Query struct {
	// Place is where its first line is. Verbatim says that its other lines are
	// the next lines of that file.
	Place    Place
	Verbatim bool
	// Clock is the first word that makes its result depend on the time, or "".
	Clock string

	pieces []string // the text around each {ids}
}

var (
	// token matches a comment or its start, a string, a quoted name, the start of
	// a dollar-quoted string, a parameter, {ids}, a word, or any other character.
	token = regexp.MustCompile(`^(?s:--[^\n]*|/\*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?:[\pL_][\pL\w]*)?\$|\$\d+|\{ids?\}|[\pL_][\pL\w$]*|.)`)

	clockWords     = []string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "'now'", "'today'", "'yesterday'", "'tomorrow'"}
	clockFunctions = []string{"now", "clock_timestamp", "statement_timestamp", "transaction_timestamp", "timeofday", "age"}
)

// ParseQuery reads a query that takes {ids}: a source's, or a lookup's.
func ParseQuery(text string) (*Query, error) {
	q, limited, err := parse(text)
	switch {
	case err != nil:
		return nil, err
	case len(q.pieces) == 1:
		return nil, errors.New("has no {ids}; add, for example: where seller_id in ({ids})")
	case limited:
		return nil, errors.New("its LIMIT would apply to all the ids of a batch together; use DISTINCT ON, or put it in a lateral subquery")
	}
	return q, nil
}

// ParseListing reads a query that lists every id.
func ParseListing(text string) (*Query, error) {
	q, _, err := parse(text)
	if err == nil && len(q.pieces) > 1 {
		return nil, errors.New("lists every id, so it takes no {ids}")
	}
	return q, err
}

// parse also reports whether the outermost SELECT limits its rows.
func parse(text string) (q *Query, limited bool, err error) {
	q = &Query{}
	var piece strings.Builder
	depth, ended := 0, false
	var previous, earlier string // the last two tokens, in lower case
	for text != "" {
		t, err := nextToken(text)
		if err != nil {
			return nil, false, err
		}
		text = text[len(t):]
		word := strings.ToLower(t)
		switch {
		case strings.TrimSpace(t) == "", strings.HasPrefix(t, "--"), strings.HasPrefix(t, "/*"):
			piece.WriteString(t)
			continue
		case t == ";":
			ended = true
			continue
		case ended:
			return nil, false, errors.New("holds several statements; write one SELECT")
		case t == idsMark && previous != "[" && previous != "," && earlier+previous != "in(":
			return nil, false, errors.New("{ids} becomes a list of values; write: in ({ids}), or array[{ids}]")
		case t == idsMark:
			q.pieces, previous = append(q.pieces, piece.String()), t
			piece.Reset()
			continue
		case t == "{id}", t == "'{id}'", t == "'{ids}'", len(t) > 1 && t[0] == '$' && t[len(t)-1] != '$':
			return nil, false, errors.New(t + " cannot stand for ids; write: in ({ids}), with no quotes")
		case t == "(":
			if depth++; q.Clock == "" && slices.Contains(clockFunctions, previous) {
				q.Clock = previous + "()"
			}
		case t == ")":
			if depth--; depth < 0 {
				return nil, false, errors.New("has a ) that closes nothing")
			}
		case word == "limit", word == "fetch":
			limited = limited || depth == 0 && previous != "." && previous != "as"
		case q.Clock == "" && slices.Contains(clockWords, word):
			q.Clock = word
		}
		previous, earlier = word, previous
		piece.WriteString(t)
	}
	q.pieces = append(q.pieces, piece.String())
	return q, limited, nil
}

func nextToken(text string) (string, error) {
	t := token.FindString(text)
	switch {
	case t == "'", t == `"`:
		return "", errors.New("has a " + t + " that is never closed")
	case t == "/*":
		for depth, i := 1, len(t); i < len(text)-1; i++ { // These comments nest.
			switch text[i : i+2] {
			case "/*":
				depth, i = depth+1, i+1
			case "*/":
				if depth, i = depth-1, i+1; depth == 0 {
					return text[:i+1], nil
				}
			}
		}
	case len(t) > 1 && t[0] == '$' && t[len(t)-1] == '$':
		if end := strings.Index(text[len(t):], t); end >= 0 {
			return text[:end+2*len(t)], nil
		}
	default:
		return t, nil
	}
	return "", errors.New("has a " + t + " that is never closed")
}

// String returns the query as it is written, or "" for nil.
func (q *Query) String() string {
	if q == nil {
		return ""
	}
	return strings.TrimSpace(strings.Join(q.pieces, idsMark))
}

// Lists is how many times the query says {ids}.
func (q *Query) Lists() int { return len(q.pieces) - 1 }

// Subquery returns the query in parentheses, with n parameters for each {ids}.
// Each list has parameters of its own, since its column may have another type.
// The query's lines keep their numbers.
func (q *Query) Subquery(n int) string {
	b := append([]byte("("), q.pieces[0]...)
	for list, piece := range q.pieces[1:] {
		for i := range n {
			if i > 0 {
				b = append(b, ',')
			}
			b = strconv.AppendInt(append(b, '$'), int64(list*n+i+1), 10)
		}
		b = append(b, piece...)
	}
	return string(append(b, "\n)"...)) // The last line may be a comment.
}

// Line returns the place of the query's line n, counted from 0.
func (q *Query) Line(n int) Place {
	p := q.Place
	if q.Verbatim {
		p.Line += min(n, strings.Count(strings.TrimRight(strings.Join(q.pieces, ""), "\n"), "\n"))
	}
	return p
}
