package webhook

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/keys"
)

var signedAt = time.Unix(1614265330, 0)

const (
	stripeSignature   = "3022db1095d1e9f7bb7202c551ef8f58a4b0355e26c10808b403405dbccb6795"
	standardSignature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	standardSecret    = "whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
)

// GitHub and Standard Webhooks publish their examples. The other two were signed with openssl.
var examples = []struct {
	sender, secret, body, headers string
	expires                       bool
}{
	{"github", "It's a Secret to Everybody", "Hello, World!", "X-Hub-Signature-256: sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17", false},
	{"shopify", "hush", `{"id":1}`, "X-Shopify-Hmac-SHA256: VnKUjZsLuN5iZWjn5EntcBVCF9kMN43LglzCE1/GSeY=", false},
	{"stripe", "whsec_hush", `{"id":1}`, "Stripe-Signature: t=1614265330,v1=00ff,v1=" + stripeSignature + ",v1=zz,v0=00", true},
	{"standard", standardSecret, `{"test": 2432232314}`,
		"webhook-id: msg_p5jXN8AQM9LWM0D4loKWxJek\nwebhook-timestamp: 1614265330\nwebhook-signature: v1,AAAA " + standardSignature, true},
	{"standard", standardSecret, `{"test": 2432232314}`,
		"svix-id: msg_p5jXN8AQM9LWM0D4loKWxJek\nsvix-timestamp: 1614265330\nsvix-signature: " + standardSignature, true},
}

func headers(lines string) Header {
	h := http.Header{}
	for line := range strings.SplitSeq(lines, "\n") {
		name, value, _ := strings.Cut(line, ": ")
		h.Set(name, value)
	}
	return h.Get
}

func TestEachSendersSignatureIsChecked(t *testing.T) {
	const other = "b3RoZXI="
	for _, e := range examples {
		verify := func(lines, body string, after time.Duration, secrets ...string) error {
			return (&Hook{Sender: e.sender, Secrets: secrets}).Verify(headers(lines), []byte(body), signedAt.Add(after))
		}
		require.NoError(t, verify(e.headers, e.body, 5*time.Minute, e.secret, other), e.sender)
		require.NoError(t, verify(e.headers, e.body, -time.Minute, other, e.secret), e.sender)
		require.ErrorContains(t, verify(e.headers, e.body, 0, other), "does not match", e.sender)
		require.ErrorContains(t, verify(e.headers, e.body+"\n", 0, e.secret), "does not match", e.sender)
		require.ErrorContains(t, verify("", e.body, 0, e.secret), "has no", e.sender)
		for _, after := range []time.Duration{301 * time.Second, -301 * time.Second} {
			require.Equal(t, e.expires, verify(e.headers, e.body, after, e.secret) != nil, e.sender)
		}
		if e.expires {
			require.Error(t, verify(strings.Replace(e.headers, "1614265330", "1614265331", 1), e.body, 0, e.secret), "the time is signed too")
		}
	}
}

func TestStripesOtherVersionsAndAMissingTimeAreRefused(t *testing.T) {
	h := &Hook{Sender: "stripe", Secrets: []string{"whsec_hush"}}
	for _, signature := range []string{"t=1614265330,v0=" + stripeSignature, "v1=" + stripeSignature, "t=1614265330,v1=", "t=1614265330,v1=" + stripeSignature[:32]} {
		require.Error(t, h.Verify(headers("Stripe-Signature: "+signature), []byte(`{"id":1}`), signedAt), signature)
	}
}

func TestAnEventsIDsAreFoundAsTheyAreWritten(t *testing.T) {
	h := &Hook{IDs: []jsonpick.Pointer{"/now/id", "/before"}}
	for body, want := range map[string]struct {
		ids     []string
		skipped string
	}{
		` {"now":{"id":"b"},"before":"a"}` + "\n":                     {ids: []string{"a", "b"}},
		`{"now":{"id":820982911946154508}}`:                           {ids: []string{"820982911946154508"}},
		`{"now":{"id":"gid:\/\/s\/7"},"before":["gid://s/7",null,8]}`: {ids: []string{"8", "gid://s/7"}},
		"payload=" + url.QueryEscape(`{"before":"a & b+c"}`):          {ids: []string{"a & b+c"}},
		`{"now":null,"before":""}`:                                    {},
		`{"now":{"id":{"id":"a"}},"before":"b"}`:                      {[]string{"b"}, "the value at /now/id is not an id"},
		`{"before":["{a}",1.5,"b"]}`:                                  {[]string{"b"}, `/before holds a bad id "{a}"`},
	} {
		event, err := h.Read([]byte(body), keys.Text)
		require.NoError(t, err, body)
		require.Equal(t, want.ids, event.IDs)
		if want.skipped == "" {
			require.NoError(t, event.Skipped)
		} else {
			require.ErrorContains(t, event.Skipped, want.skipped)
		}
	}
	for _, body := range []string{"", "<xml/>", `{"before":"a"`, "payload=%zz"} {
		_, err := h.Read([]byte(body), keys.Text)
		require.ErrorContains(t, err, "not JSON", body)
	}
}
