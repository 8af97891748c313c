package source

import (
	"bytes"
	"context"
	"crypto"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/recalc/recalc/internal/definition"
)

const serviceTokenLife = 5 * time.Minute

// minter signs service tokens.
type minter struct {
	*definition.ServiceJWT
	subject string
	secret  []byte
}

func newMinter(def *definition.ServiceJWT, cfg Config) (*minter, error) {
	m := &minter{ServiceJWT: def, subject: cfg.Service, secret: cfg.JWTSecret}
	if def.Secret != "" {
		m.secret = []byte(def.Secret)
	}
	_, _, err := m.mint(context.Background())
	return m, err
}

func (m *minter) mint(context.Context) (string, time.Duration, error) {
	method, key, err := m.signingKey()
	if err != nil {
		return "", 0, err
	}
	now := time.Now()
	claims := jwt.MapClaims{"sub": m.subject, "type": "service", "iat": now.Unix(), "exp": now.Add(serviceTokenLife).Unix()}
	if m.Issuer != "" {
		claims["iss"] = m.Issuer
	}
	if m.Audience != "" {
		claims["aud"] = m.Audience
	}
	token := jwt.NewWithClaims(method, claims)
	if m.KeyID != "" {
		token.Header["kid"] = m.KeyID
	}
	signed, err := token.SignedString(key)
	if err != nil {
		return "", 0, fmt.Errorf("signing a service token: %w", err)
	}
	return "Bearer " + signed, serviceTokenLife, nil
}

// signingKey reads key_file each time, so that a rotated key needs no restart.
func (m *minter) signingKey() (jwt.SigningMethod, crypto.PrivateKey, error) {
	text := []byte(m.Key)
	switch {
	case m.KeyFile != "":
		var err error
		if text, err = os.ReadFile(m.KeyFile); err != nil {
			return nil, nil, fmt.Errorf("key_file: %w", err)
		}
	case m.Key != "":
	case len(m.secret) == 0:
		return nil, nil, errors.New("service-jwt has nothing to sign with; set JWT_SECRET, or give it a secret, key or key_file")
	default:
		return jwt.SigningMethodHS256, m.secret, nil
	}
	return parsePrivateKey(text)
}

// parsePrivateKey takes the first private key in PEM text. A certificate or
// OpenSSL's EC PARAMETERS may come before it.
func parsePrivateKey(text []byte) (jwt.SigningMethod, crypto.PrivateKey, error) {
	for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		one := pem.EncodeToMemory(block)
		if key, err := jwt.ParseRSAPrivateKeyFromPEM(one); err == nil {
			return jwt.SigningMethodRS256, key, nil
		}
		if key, err := jwt.ParseEdPrivateKeyFromPEM(one); err == nil {
			return jwt.SigningMethodEdDSA, key, nil
		}
		if key, err := jwt.ParseECPrivateKeyFromPEM(one); err == nil && curves[key.Params().BitSize] != nil {
			return curves[key.Params().BitSize], key, nil
		}
	}
	return nil, nil, errors.New("the key is not an unencrypted RSA, ECDSA or Ed25519 private key in PEM")
}

var curves = map[int]jwt.SigningMethod{256: jwt.SigningMethodES256, 384: jwt.SigningMethodES384, 521: jwt.SigningMethodES512}
