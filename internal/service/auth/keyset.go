package auth

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
)

// errNoUsableKey means that the issuer has answered, and vouches for no token.
var errNoUsableKey = errors.New("the JWKS has no usable signing key")

// keySet is one version of the JWKS. A fetch that finds no change keeps the
// same pointer, by which remembered tokens know that they still hold.
type keySet struct {
	keyfunc.Keyfunc
	document []byte
	// skipped says why each key that is not in the set was left out.
	skipped []error
}

// publicKey has the members of a JWK that verifying needs. The rest, such as
// certificates and their thumbprints, add nothing, so a fault in them does no harm.
type publicKey struct {
	KTY        jwkset.KTY
	USE        jwkset.USE
	ALG        jwkset.ALG
	CRV        jwkset.CRV
	KID        string
	N, E, X, Y string
}

func parseKeySet(ctx context.Context, document []byte) (*keySet, error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(document, &set) != nil || set.Keys == nil {
		return nil, errors.New(`the reply is not a JWKS, a JSON object with "keys"; use the jwks_uri of the issuer's discovery document`)
	}
	keys, storage := &keySet{document: document}, jwkset.NewMemoryStorage()
	for i, text := range set.Keys {
		key, err := parseKey(text)
		if err == nil {
			err = storage.KeyWrite(ctx, key)
		}
		if err != nil { // RFC 7517, section 5: keys that are not understood are ignored.
			keys.skipped = append(keys.skipped, fmt.Errorf("key %d: %w", i+1, err))
		}
	}
	if len(keys.skipped) == len(set.Keys) {
		return nil, errors.Join(errNoUsableKey, errors.Join(keys.skipped...))
	}
	var err error
	keys.Keyfunc, err = keyfunc.New(keyfunc.Options{Storage: storage})
	return keys, err
}

func parseKey(text []byte) (jwkset.JWK, error) {
	var k publicKey
	if err := json.Unmarshal(text, &k); err != nil {
		return jwkset.JWK{}, err
	}
	if k.USE != "" && k.USE != jwkset.UseSig || k.ALG != "" && !slices.Contains(publicKeyMethods, string(k.ALG)) {
		return jwkset.JWK{}, fmt.Errorf("it is not for signatures that recalc checks: its use is %.20q and its alg %.20q", k.USE, k.ALG)
	}
	key, err := jwkset.NewJWKFromMarshal(
		jwkset.JWKMarshal{KTY: k.KTY, ALG: k.ALG, CRV: k.CRV, KID: k.KID, N: k.N, E: k.E, X: k.X, Y: k.Y},
		jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{})
	if err != nil {
		return key, err
	}
	switch key.Key().(type) {
	case *rsa.PublicKey, *ecdsa.PublicKey, ed25519.PublicKey:
		return key, nil
	}
	return key, fmt.Errorf("its curve, %s, does not sign", k.CRV)
}
