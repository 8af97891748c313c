package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/testenv"
)

type stripeCharge struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Currency string `json:"currency"`
	Status   string `json:"status"`
	Captured bool   `json:"captured"`
	Amount   int    `json:"amount_captured"`
	Refunded int    `json:"amount_refunded"`
	Created  int64  `json:"created"`
}

// stripe imitates the list of charges, two to a page, and the event of a refund.
type stripe struct {
	mu       sync.Mutex
	charges  []stripeCharge // newest first
	calls    int
	endpoint string
}

func (s *stripe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls++; r.URL.Path != "/v1/charges" || r.Header.Get("Authorization") != "Bearer sk_test_1" {
		http.Error(w, `{"error":{"type":"invalid_request_error"}}`, http.StatusUnauthorized)
		return
	}
	rows := slices.DeleteFunc(slices.Clone(s.charges), func(c stripeCharge) bool { return c.Customer != r.FormValue("customer") })
	rows = rows[1+slices.IndexFunc(rows, func(c stripeCharge) bool { return c.ID == r.FormValue("starting_after") }):]
	page, _ := json.Marshal(rows[:min(len(rows), 2)])
	fmt.Fprintf(w, `{"object":"list","data":%s,"has_more":%t,"url":"/v1/charges"}`, page, len(rows) > 2)
}

func (s *stripe) called() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// refund changes a charge, sends its event, and returns that.
func (s *stripe) refund(t *testing.T, id string, amount int) string {
	s.mu.Lock()
	charge := &s.charges[slices.IndexFunc(s.charges, func(c stripeCharge) bool { return c.ID == id })]
	charge.Refunded += amount
	object, _ := json.MarshalIndent(charge, "", "  ")
	s.mu.Unlock()

	event, now := fmt.Sprintf(`{"object": "event", "type": "charge.refunded", "data": {"object": %s}}`, object), time.Now().Unix()
	mac := hmac.New(sha256.New, []byte("whsec_1"))
	fmt.Fprintf(mac, "%d.%s", now, event)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.endpoint, strings.NewReader(event))
	require.NoError(t, err)
	req.Header.Set("Stripe-Signature", fmt.Sprintf("t=%d,v1=%x", now, mac.Sum(nil)))
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	require.Equal(t, http.StatusAccepted, resp.StatusCode)
	return event
}

func TestTheWebhookGuideWorksFromStartToEnd(t *testing.T) {
	t.Parallel()
	daysAgo := func(n int) int64 { return time.Now().AddDate(0, 0, -n).Unix() }
	api := &stripe{charges: []stripeCharge{
		{"ch_5", "cus_bo", "eur", "succeeded", true, 900, 0, daysAgo(1)}, {"ch_4", "cus_ada", "eur", "succeeded", false, 0, 700, daysAgo(2)},
		{"ch_3", "cus_ada", "eur", "succeeded", true, 2000, 0, daysAgo(3)}, {"ch_2", "cus_ada", "eur", "succeeded", true, 2500, 0, daysAgo(29)},
		{"ch_1", "cus_ada", "eur", "succeeded", true, 3000, 0, daysAgo(31)}, {"ch_0", "cus_ada", "eur", "failed", true, 800, 0, daysAgo(32)},
	}}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	guide, err := os.ReadFile("../../docs/guides/saas-webhooks.md")
	require.NoError(t, err)

	// A variable has a value only once the guide has exported it.
	values := map[string]string{"STRIPE_KEY": "sk_test_1", "STRIPE_WEBHOOK_SECRET": "whsec_1", "JWT_SECRET": testenv.Secret,
		"RECALC_CONFIG": filepath.Join(t.TempDir(), "recalc.yaml")}
	settings := []string{"STRIPE_URL=" + server.URL, "BATCH_DELAY_SECONDS=0.1", "CACHE_COMMAND_TIMEOUT_MS=5000", "CACHE_URL="}
	recalc := func(line, stdin string) string {
		var out, log strings.Builder
		require.Zero(t, run(t.Context(), strings.Fields(line), config.EnvOf(testenv.Variables(settings)), strings.NewReader(stdin), &out, &log), "%s: %s", line, &log)
		return out.String()
	}
	unstamped := func(value string) string {
		return regexp.MustCompile(`"computedAt": ?"[^"]+"|\s`).ReplaceAllString(value, "")
	}

	var replica *testenv.Replica
	var event string
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		switch kind, text := block[1], block[2]; kind {
		case "yaml":
			require.NoError(t, os.WriteFile(values["RECALC_CONFIG"], []byte(text), 0o600))
		case "console":
			command, want, _ := strings.Cut(strings.TrimPrefix(text, "$ recalc "), "\n")
			require.Equal(t, unstamped(want), unstamped(recalc(command, "")), command)
		default:
			for line := range strings.Lines(text) {
				switch words := strings.Fields(line); {
				case words[0] == "export":
					for _, name := range regexp.MustCompile(`(\w+)=`).FindAllStringSubmatch(line, -1) {
						settings = append(settings, name[0]+values[name[1]])
					}
				case strings.HasPrefix(line, "stripe login "):
				case line == "recalc serve &\n":
					replica = testenv.NewFleet(t, testenv.InMemory(t), settings...).Start()
					settings = append(settings, "RECALC_URL="+replica.URL)
				case strings.HasPrefix(line, "stripe listen --forward-to "):
					api.endpoint = strings.Replace(words[3], "localhost:4003", replica.URL, 1)
				case strings.HasPrefix(line, "stripe refunds create --charge "):
					amount, err := strconv.Atoi(words[6])
					require.NoError(t, err)
					before := api.called()
					event = api.refund(t, words[4], amount)
					testenv.Await(t, "a load that nobody read for", func() bool { return api.called() > before })
				default:
					t.Fatalf("the test does not know how to run %q", line)
				}
			}
		}
	}

	before := api.called()
	require.Contains(t, unstamped(recalc("get customerSpend cus_ada", "")), `"refunded":{"eur":500}`)
	require.Equal(t, before, api.called(), "a read calls nothing")
	require.Equal(t, "cus_ada\n", recalc("try --event - customerSpend", "\ufeff"+event))
	require.Contains(t, recalc("check", ""), "takes stripe events at POST "+strings.TrimPrefix(api.endpoint, replica.URL))
}
