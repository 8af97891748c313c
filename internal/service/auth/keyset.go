package auth

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

// errNoUsableKey means that the issuer has answered, and vouches for no token.
var errNoUsableKey = errors.New("the JWKS has no usable signing key")

// keySet is one version of the JWKS. A fetch that finds no change keeps the
// same pointer, by which remembered tokens know that they still hold.
type keySet struct {
	usable   []signingKey
	document []byte
	// skipped says why each key that is not in the set was left out.
	skipped []error
}

// signingKey is a key that verifies tokens. One without an alg is for any that fits it.
type signingKey struct {
	kid, alg string
	key      jwt.VerificationKey
}

// candidates returns the keys that may have signed t: those of its kid, or all if it names none.
func (s *keySet) candidates(t *jwt.Token) (found jwt.VerificationKeySet) {
	kid, named := t.Header["kid"]
	for _, k := range s.usable {
		if (!named || kid == k.kid) && (k.alg == "" || k.alg == t.Method.Alg()) {
			found.Keys = append(found.Keys, k.key)
		}
	}
	return found
}

// publicKey has the members of a JWK that verifying needs. The rest, such as
// certificates and their thumbprints, add nothing, so a fault in them does no harm.
type publicKey struct {
	KTY        jwkset.Kty
	USE        jwkset.Use
	ALG        jwkset.Alg
	CRV        jwkset.Crv
	KID        string
	N, E, X, Y string
}

func parseKeySet(document []byte) (*keySet, error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(document, &set) != nil || set.Keys == nil {
		return nil, errors.New(`the reply is not a JWKS, a JSON object with "keys"; use the jwks_uri of the issuer's discovery document`)
	}
	keys := &keySet{document: document}
	for i, text := range set.Keys {
		if key, err := parseKey(text); err == nil {
			keys.usable = append(keys.usable, key)
		} else { // RFC 7517, section 5: keys that are not understood are ignored.
			keys.skipped = append(keys.skipped, fmt.Errorf("key %d: %w", i+1, err))
		}
	}
	if len(keys.usable) == 0 {
		return nil, errors.Join(errNoUsableKey, errors.Join(keys.skipped...))
	}
	return keys, nil
}

func parseKey(text []byte) (signingKey, error) {
	var k publicKey
	if err := json.Unmarshal(text, &k); err != nil {
		return signingKey{}, err
	}
	if k.USE != "" && k.USE != jwkset.UseSig || k.ALG != "" && !slices.Contains(publicKeyMethods, string(k.ALG)) {
		return signingKey{}, fmt.Errorf("it is not for signatures that recalc checks: its use is %.20q and its alg %.20q", k.USE, k.ALG)
	}
	key, err := jwkset.NewJWKFromMarshal(
		jwkset.JWKMarshal{KTY: k.KTY, ALG: k.ALG, CRV: k.CRV, KID: k.KID, N: k.N, E: k.E, X: k.X, Y: k.Y},
		jwkset.JWKReadOptions{})
	if err != nil {
		return signingKey{}, err
	}
	switch key.Key().(type) {
	case *rsa.PublicKey, *ecdsa.PublicKey, ed25519.PublicKey:
		return signingKey{k.KID, string(k.ALG), key.Key()}, nil
	}
	return signingKey{}, fmt.Errorf("its curve, %s, does not sign", k.CRV)
}
