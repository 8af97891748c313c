package auth

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Scope is a right that a token can hold.
type Scope string

// The scopes. Read and Enqueue can be narrowed to one aggregate by ":<name>".
const (
	Read    Scope = "recalc:read"
	Enqueue Scope = "recalc:enqueue"
	Admin   Scope = "recalc:admin"
)

// scopeStart starts every Scope. After a ScopePrefix it may be left out.
const scopeStart = "recalc:"

// grant is a scope for one aggregate or, with an empty name, for all.
type grant struct {
	scope Scope
	name  string
}

func parseGrant(text string) (grant, bool) {
	for _, scope := range []Scope{Read, Enqueue, Admin} {
		if text == string(scope) {
			return grant{scope: scope}, true
		}
		if name, ok := strings.CutPrefix(text, string(scope)+":"); ok && name != "" && scope != Admin {
			return grant{scope, name}, true
		}
	}
	return grant{}, false
}

// Caller is the holder of a valid token. It does not change once made.
type Caller struct {
	Subject string
	// MintedHere marks a service token in the name of recalc itself, which has no rights.
	MintedHere bool

	grants  []grant
	prefix  string // what its issuer puts before a scope
	expires time.Time
	keys    *keySet // the set that verified it; nil for an HMAC token
}

func (v *Verifier) newCaller(claims jwt.MapClaims, keys *keySet) *Caller {
	c := &Caller{keys: keys}
	if keys != nil {
		c.prefix = v.cfg.ScopePrefix
	}
	switch sub := claims["sub"].(type) {
	case string:
		c.Subject = sub
	case float64:
		c.Subject = strconv.FormatFloat(sub, 'f', -1, 64)
	}
	for _, text := range scopesIn(claims, v.cfg.Audience) {
		if rest, found := strings.CutPrefix(text, v.cfg.ScopePrefix); found && v.cfg.ScopePrefix != "" {
			text = scopeStart + strings.TrimPrefix(rest, scopeStart)
		} else if c.prefix != "" {
			continue
		}
		if g, ok := parseGrant(text); ok {
			c.grants = append(c.grants, g)
		}
	}
	if claims["type"] == "service" {
		if c.MintedHere = slices.Contains(v.own, c.Subject); !c.MintedHere {
			c.grants = append(c.grants, grant{scope: Read}, grant{scope: Enqueue})
		}
	}
	return c
}

// scopesIn gathers the claims in which issuers list rights, each as a spaced
// string or as a list. The last two are Keycloak's realm and client roles.
func scopesIn(claims jwt.MapClaims, audience string) (scopes []string) {
	for _, claim := range []any{
		claims["scope"], claims["scp"], claims["roles"], claims["permissions"],
		member(claims["realm_access"], "roles"), member(member(claims["resource_access"], audience), "roles"),
	} {
		switch claim := claim.(type) {
		case string:
			scopes = append(scopes, strings.Fields(claim)...)
		case []any:
			for _, item := range claim {
				if text, ok := item.(string); ok {
					scopes = append(scopes, text)
				}
			}
		}
	}
	return scopes
}

// member returns a member of a JSON object, or nil if value is no object.
func member(value any, name string) any {
	object, _ := value.(map[string]any)
	return object[name]
}

// May reports whether the caller holds scope for the named aggregate or, if
// name is empty, for at least one.
func (c *Caller) May(scope Scope, name string) bool {
	return slices.ContainsFunc(c.grants, func(g grant) bool {
		return g.scope == Admin || g.scope == scope && (g.name == "" || name == "" || g.name == name)
	})
}

// Wanted spells the least scope that would let the caller use the named
// aggregate, as its issuer must write it.
func (c *Caller) Wanted(scope Scope, name string) string {
	text := string(scope)
	if c.prefix != "" {
		text = c.prefix + strings.TrimPrefix(text, scopeStart)
	}
	if name == "" || scope == Admin {
		return text
	}
	return fmt.Sprintf("%s:%.140s", text, name)
}

// Mint signs an HS256 token that a Verifier of cfg accepts for the given life.
func Mint(cfg Config, subject string, scopes []string, life time.Duration) (string, error) {
	for _, scope := range scopes {
		if _, ok := parseGrant(scope); !ok {
			return "", fmt.Errorf("unknown scope %q; use %s, %s or %s, or add :<aggregate> to one of the first two", scope, Read, Enqueue, Admin)
		}
	}
	now := time.Now()
	claims := jwt.MapClaims{"sub": subject, "scope": strings.Join(scopes, " "), "iat": now.Unix(), "exp": now.Add(life).Unix()}
	if cfg.Issuer != "" {
		claims["iss"] = cfg.Issuer
	}
	if cfg.Audience != "" {
		claims["aud"] = cfg.Audience
	}
	if len(cfg.ClientIDs) > 0 {
		claims["client_id"] = cfg.ClientIDs[0]
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(cfg.Secret)
}
