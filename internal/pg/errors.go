package pg

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/recalc/recalc/internal/pg/spec"
)

// The SQLSTATE codes and classes that decide what happens next.
const (
	tooManyRows      = "21"
	badData          = "22"
	brokenConstraint = "23"
	badLogin         = "28"
	noSuchDatabase   = "3D"
	deadlock         = "40P01"
	badStatement     = "42" // also a missing table, column or grant
	noGrant          = "42501"
	overLimit        = "54"
	lockTimeout      = "55P03"
	timedOut         = "57014"
	raised           = "P0"
	unsupported      = "0A"
)

// is reports whether the server failed with one of the codes or classes.
func is(err error, codes ...string) bool {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, code := range codes {
			if strings.HasPrefix(server.Code, code) {
				return true
			}
		}
	}
	return false
}

// dependsOnKeys reports whether the same statement may well work for other ids or keys.
func dependsOnKeys(err error) bool {
	return is(err, tooManyRows, badData, brokenConstraint, overLimit, raised)
}

// quotedValue matches from the first quotation mark on, in any of the server's languages.
var quotedValue = regexp.MustCompile(`(?s)["«»„“].*`)

// serverError is an error of the server, in words that are safe to show.
type serverError struct {
	text  string
	cause error
}

func (e serverError) Error() string { return e.text }
func (e serverError) Unwrap() error { return e.cause }

// shorten puts a failure to connect on one line. The driver gives a line for each
// attempt, and by default tries each host with TLS and then without. A refusal of
// TLS is then not the cause, so it is kept only if nothing else went wrong.
func shorten(err error) error {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); !connecting {
		return err
	}
	head, rest, several := strings.Cut(err.Error(), "\n\t")
	if !several {
		return err
	}
	attempts := slices.Compact(strings.Split(rest, "\n\t"))
	causes := slices.DeleteFunc(slices.Clone(attempts), func(a string) bool { return strings.HasSuffix(a, "server refused TLS connection") })
	if len(causes) == 0 {
		causes = attempts
	}
	return serverError{head + " " + strings.Join(causes, "; "), err}
}

// explain words the failure of a statement that holds q, with the file's line.
// The statement's first line must be the query's.
func explain(err error, q *spec.Query, statement string) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); !ok || connecting {
		return shorten(err)
	}
	text := server.Message
	switch {
	case is(err, badData, brokenConstraint):
		text = quotedValue.ReplaceAllString(text, `"…"`)
	case is(err, timedOut):
		text += "; add an index, or raise the source's timeout"
	case is(err, noGrant) && server.Routine == "check_enable_rls":
		text += "; use the table's owner, or a role with BYPASSRLS"
	case is(err, noGrant):
		text += "; grant it to this role: a query needs SELECT on each table that it reads"
	case is(err, badStatement) && server.Hint != "":
		text += "; " + server.Hint
	}
	before := []rune(statement)
	before = before[:min(len(before), max(int(server.Position)-1, 0))]
	place := q.Line(strings.Count(string(before), "\n"))
	return serverError{fmt.Sprintf("%s%s (SQLSTATE %s)", place.Prefix(), text, server.Code), err}
}
