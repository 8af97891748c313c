package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Senders names the ways of signing, in the words of the file.
var Senders = []string{"stripe", "github", "shopify", "standard"}

// tolerance is how far a signed time may be from now. Stripe's libraries and
// those of Standard Webhooks agree on it.
const tolerance = 5 * time.Minute

// Header returns a request's header by name, or "".
type Header func(name string) string

// scheme is how one sender signs.
type scheme struct {
	header string // carries the signature
	// check reports whether secret made signature, and the Unix time that was signed, if any.
	check func(secret, signature string, header Header, body []byte) (ok bool, signedAt string)
}

var schemes = map[string]scheme{
	"stripe":   {"Stripe-Signature", checkStripe},
	"github":   {"X-Hub-Signature-256", checkGitHub},
	"shopify":  {"X-Shopify-Hmac-Sha256", checkShopify},
	"standard": {standardwebhooks.HeaderWebhookSignature, checkStandard},
}

// CheckSecret refuses a secret that sender could not have issued. Its error does not show it.
func CheckSecret(sender, secret string) error {
	if sender != "standard" {
		return nil
	}
	if _, err := standardwebhooks.NewWebhook(secret); err != nil || secret == "whsec_" {
		return errors.New("a Standard Webhooks secret is whsec_ and then base64; copy it whole")
	}
	return nil
}

// Verify returns nil if one of the secrets signed exactly this body, lately.
// Signatures are compared in constant time.
func (h *Hook) Verify(header Header, body []byte, now time.Time) error {
	s := schemes[h.Sender]
	if h.Sender == "standard" {
		header = orSvix(header)
	}
	signature := header(s.header)
	if signature == "" {
		return fmt.Errorf("the request has no %s header", s.header)
	}
	for _, secret := range h.Secrets {
		if ok, signedAt := s.check(secret, signature, header, body); ok {
			return checkTime(signedAt, now)
		}
	}
	return fmt.Errorf("%s does not match; check the secret, and that nothing on the way changes the body", s.header)
}

func checkTime(signedAt string, now time.Time) error {
	if signedAt == "" {
		return nil
	}
	if seconds, err := strconv.ParseInt(signedAt, 10, 64); err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > tolerance {
		return fmt.Errorf("the event was signed over %.0f minutes from this server's time", tolerance.Minutes())
	}
	return nil
}

func sign(secret, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

func matches(want []byte, given string, decode func(string) ([]byte, error)) bool {
	got, err := decode(given)
	return err == nil && hmac.Equal(want, got)
}

// checkStripe reads t=TIME,v1=HEX. Stripe sends a v1 for each secret while one
// is being rolled, and says to ignore every other version.
func checkStripe(secret, signature string, _ Header, body []byte) (ok bool, signedAt string) {
	values := map[string][]string{}
	for part := range strings.SplitSeq(signature, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		values[name] = append(values[name], value)
	}
	if signedAt = cmp.Or(values["t"]...); signedAt == "" {
		return false, ""
	}
	want := sign(secret, signedAt+".", body)
	for _, given := range values["v1"] {
		ok = ok || matches(want, given, hex.DecodeString)
	}
	return ok, signedAt
}

func checkGitHub(secret, signature string, _ Header, body []byte) (ok bool, signedAt string) {
	given, named := strings.CutPrefix(signature, "sha256=")
	return named && matches(sign(secret, "", body), given, hex.DecodeString), ""
}

func checkShopify(secret, signature string, _ Header, body []byte) (ok bool, signedAt string) {
	return matches(sign(secret, "", body), signature, base64.StdEncoding.DecodeString), ""
}

func checkStandard(secret, _ string, header Header, body []byte) (ok bool, signedAt string) {
	headers := http.Header{}
	for _, name := range []string{standardwebhooks.HeaderWebhookID, standardwebhooks.HeaderWebhookTimestamp, standardwebhooks.HeaderWebhookSignature} {
		headers.Set(name, header(name))
	}
	verifier, err := standardwebhooks.NewWebhook(secret)
	return err == nil && verifier.VerifyIgnoringTimestamp(body, headers) == nil, header(standardwebhooks.HeaderWebhookTimestamp)
}

// orSvix also finds each webhook- header as svix-, the name that Svix sends it under.
func orSvix(header Header) Header {
	return func(name string) string {
		return cmp.Or(header(name), header("svix-"+strings.TrimPrefix(name, "webhook-")))
	}
}
