// Package acl writes the lines of a Redis ACL file.
//
// A line holds a password's hash, never the password. The same line loads on
// Redis 6 and later and on Valkey, except that a user who both owns keys and
// reads another's needs selectors, which came with Redis 7.
package acl

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recalc/recalc/internal/keys"
)

// rights are the commands of one kind of user.
type rights struct{ anywhere, onCluster string }

// SCAN and RANDOMKEY name no key, so no pattern would hide other services' keys
// from them. FUNCTION FLUSH, which is in @write, and Valkey's CLUSTERSCAN go
// by their categories, since a server refuses a line that names a command it lacks.
// Redis 6 does not count SELECT and ASKING among @connection.
const clusterRead = "-@keyspace +exists +type +ttl +pttl +cluster|slots +asking +readonly"

var (
	owner = rights{
		"+@read +@write +@connection -@dangerous -@scripting +info -scan -randomkey +eval +evalsha +time +wait +select",
		clusterRead + " +del +unlink +expire +pexpire +persist +rename +wait",
	}
	reader = rights{"+@read +@connection -@dangerous -@scripting +info -scan -randomkey +select", clusterRead}
)

// User is one login and what it may touch.
type User struct {
	Name     string
	Password string
	// Owns lists the services whose keys it reads and writes. Of each, only
	// Service and whether there is a Version count.
	Owns []keys.Namespace
	// Reads lists the kinds of entry that it may only read.
	Reads []keys.Namespace
	// Cluster adds what a client needs to find a key's node.
	Cluster bool
}

// Line returns the user's line of an ACL file.
func (u User) Line() (string, error) {
	if err := u.validate(); err != nil {
		return "", err
	}
	rules := func(spaces []keys.Namespace, pattern func(keys.Namespace) string, r rights) string {
		var words []string
		for _, n := range spaces {
			if p := pattern(n); !slices.Contains(words, p) {
				words = append(words, p)
			}
		}
		if words = append(words, r.anywhere); u.Cluster {
			words = append(words, r.onCluster)
		}
		return strings.Join(words, " ")
	}
	login := fmt.Sprintf("user %s on #%x ", u.Name, sha256.Sum256([]byte(u.Password)))
	owned, read := rules(u.Owns, OwnerPattern, owner), rules(u.Reads, readerPattern, reader)
	switch {
	case len(u.Reads) == 0:
		return login + owned, nil
	case len(u.Owns) == 0:
		return login + read, nil
	}
	return login + owned + " (" + read + ")", nil
}

// validate keeps spaces and wildcards, which would grant more, out of the line.
func (u User) validate() error {
	if !keys.MixedCase.Allows(u.Name) {
		return fmt.Errorf("%.140q cannot name a user; use letters, digits and . _ - :, up to 128 in all", u.Name)
	}
	if u.Password == "" {
		return errors.New("the password is empty")
	}
	if len(u.Owns)+len(u.Reads) == 0 {
		return errors.New("the user would have no keys")
	}
	for _, n := range u.Owns {
		if err := (keys.Namespace{Service: n.Service, Name: "any"}).Validate(); err != nil {
			return err
		}
	}
	for _, n := range u.Reads {
		if err := n.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// OwnerPattern matches every key of n's service. It spans versions, so that a
// new one needs no new grant.
func OwnerPattern(n keys.Namespace) string {
	if n.Version == 0 {
		return "~" + n.Join("*")
	}
	return "~" + n.Service + ":*"
}

// readerPattern names one version. A wildcard there would also match the colons
// of an id, and so entries of other kinds.
func readerPattern(n keys.Namespace) string { return "~" + n.Join(n.Name, "*") }

// ParseKind reads a kind of entry as its keys begin: SERVICE_NAME, or SERVICE:vN:NAME.
func ParseKind(text string) (keys.Namespace, error) {
	var n keys.Namespace
	if parts := strings.Split(text, ":"); len(parts) == 3 {
		n.Service, n.Name = parts[0], parts[2]
		_, _ = fmt.Sscanf(parts[1], "v%d", &n.Version) // checked by the round trip below
	} else {
		n.Service, n.Name, _ = strings.Cut(text, "_")
	}
	if n.Validate() != nil || n.Join(n.Name) != text {
		return n, fmt.Errorf("%.140q is not how a kind of key begins; use SERVICE_NAME or SERVICE:vN:NAME, such as billing_customerSpend", text)
	}
	return n, nil
}
