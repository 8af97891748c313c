package definition

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// undeciding lists the keys that have no part in what a value is: limits,
// credentials, and how changes are heard of. Every other key is in the
// fingerprint, so that a new one is covered unless it is added here.
var undeciding = []string{
	"version", "ids", "refresh", "materialize", "sweep", "watch", "webhook", "database",
	"ttl", "batch_delay", "max_stale", "load_timeout", "max_queue_size", "concurrency", "max_attempts",
	"source.auth", "source.ca_file", "source.database", "source.rate", "source.quota", "source.timeout", "source.bulk.size",
}

var (
	// credential matches the names of headers, parameters and variables that hold one.
	credential = regexp.MustCompile(`(?i)token|secret|passw|credential|authoriz|signature|cookie|(api|access|app|client|consumer|private|subscription).?key|^(key|sig|auth)$`)
	// credentialVariable also takes SHOP_KEY for one, which a parameter such as sort_key is not.
	credentialVariable = regexp.MustCompile(credential.String() + `|_(key|pass|pat|auth)$`)
	urlOrigin          = regexp.MustCompile(`^[A-Za-z]+://[^/?#]*`)
	urlParameter       = regexp.MustCompile(`[?&][^=&]*=[^&]*`)
)

// fingerprint sums up what decides an aggregate's values. It does not depend on
// comments, layout, or the order of any keys but the fields.
func fingerprint(n node) string {
	// The definition has been checked, and no fault that this finds is the file's.
	n.p = &parser{env: withoutCredentials(n.p.env), faults: map[int]error{}}
	n.path = ""
	sum := sha256.New()
	n.writeDeciding(sum)
	return hex.EncodeToString(sum.Sum(nil)[:6])
}

func withoutCredentials(env func(string) (string, bool)) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, set := env(name)
		if credentialVariable.MatchString(name) && !strings.Contains(value, "://") {
			return "credential", true
		}
		return value, set
	}
}

func (n node) writeDeciding(w io.Writer) {
	switch {
	case n.is(yaml.MappingNode):
		entries := n.entries()
		if n.path != "fields" {
			slices.SortFunc(entries, func(a, b node) int { return cmp.Compare(a.key, b.key) })
		}
		for _, entry := range entries {
			if !slices.Contains(undeciding, entry.path) && (n.path != "source.headers" || !credential.MatchString(entry.key)) {
				entry.writeDeciding(w)
			}
		}
	case n.is(yaml.SequenceNode):
		for _, item := range n.items() {
			item.writeDeciding(w)
		}
	case n.set():
		text, _ := n.scalar()
		if n.path == "source.url" {
			text = pathAndQuery(text)
		}
		fmt.Fprintf(w, "%q %s %q\n", n.path, n.yaml.ShortTag(), text)
	}
}

// pathAndQuery leaves out a URL's scheme, login and host, and the parameters that hold a credential.
func pathAndQuery(url string) string {
	return urlParameter.ReplaceAllStringFunc(urlOrigin.ReplaceAllString(url, ""), func(parameter string) string {
		if name, value, _ := strings.Cut(parameter[1:], "="); credential.MatchString(name) && !strings.Contains(value, "{id") {
			return parameter[:1] + name
		}
		return parameter
	})
}
