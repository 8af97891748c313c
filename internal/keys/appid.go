package keys

import (
	"fmt"
	"regexp"
	"strings"
)

var guid = regexp.MustCompile(`[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}`)

// CheckAppID holds the namespace to the rules for keys of the form
// appId:vN:resource:id, where prefix starts every app id.
func (n Namespace) CheckAppID(prefix string) error {
	var fix string
	switch {
	case n.Service != strings.ToLower(n.Service):
		fix = "has capitals; use small letters"
	case guid.MatchString(n.Service):
		fix = "holds a GUID, which changes with the identity; name the service instead"
	case !strings.HasPrefix(n.Service, prefix) || n.Service == prefix:
		fix = fmt.Sprintf("must be %q followed by the service's name", prefix)
	case n.Version == 0:
		fix = "must be followed by a version in its keys; set Version, or keys: versioned in a file"
	default:
		return nil
	}
	return fmt.Errorf("the app id %q %s", n.Service, fix)
}
