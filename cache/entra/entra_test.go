package entra_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/golang-jwt/jwt/v5"
	"github.com/redis/go-redis/v9/auth"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache/entra"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
)

// No test here makes a real credential: one would ask the cloud's metadata address.

const objectID = "the-object-id"

// fakeEntra issues a new token for each request.
type fakeEntra struct {
	t       *testing.T
	life    time.Duration
	delay   time.Duration
	onIssue func(token string)

	mu      sync.Mutex
	failure error
	issued  []azcore.AccessToken
	asked   int
}

func (f *fakeEntra) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	time.Sleep(f.delay)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.asked++; f.failure != nil {
		return azcore.AccessToken{}, f.failure
	}
	if fmt.Sprint(options.Scopes) != "[https://redis.azure.com/.default]" {
		return azcore.AccessToken{}, errors.New("wrong scope")
	}
	token := azcore.AccessToken{Token: testenv.Token(f.t, jwt.MapClaims{"oid": objectID, "n": f.asked}), ExpiresOn: time.Now().Add(f.life)}
	if f.issued = append(f.issued, token); f.onIssue != nil {
		f.onIssue(token.Token)
	}
	return token, nil
}

func (f *fakeEntra) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failure = err
}

func (f *fakeEntra) requests() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.asked
}

func (f *fakeEntra) provider() auth.StreamingCredentialsProvider {
	cfg := store.Config{URL: "rediss://127.0.0.1:1", Logger: slog.New(slog.DiscardHandler)}
	require.NoError(f.t, entra.Configure(&cfg, f))
	return cfg.Credentials
}

// listen stands for one connection, and returns when each new login reached it.
func listen(t *testing.T, p auth.StreamingCredentialsProvider) (renewed <-chan time.Time, closeConnection func()) {
	times := make(chan time.Time, 100)
	_, unsubscribe, err := p.Subscribe(auth.NewReAuthCredentialsListener(func(auth.Credentials) error {
		times <- time.Now()
		return nil
	}, nil))
	require.NoError(t, err)
	return times, func() { require.NoError(t, unsubscribe()) }
}

func connect(t *testing.T, s *testenv.Server, f *fakeEntra) *store.Store {
	t.Cleanup(func() { s.DoAll("acl", "deluser", objectID) })
	return s.Open(t, func(cfg *store.Config) {
		cfg.URL = "rediss://" + s.Nodes()[0].Addr
		require.NoError(t, entra.Configure(cfg, f))
	})
}

func TestNoCommandFailsWhileThePasswordRotates(t *testing.T) {
	s := testenv.Real(t, testenv.On(testenv.TLS))
	f := &fakeEntra{t: t, life: 4 * time.Second} // renewed each second
	f.onIssue = func(token string) {
		// Only the two newest tokens are good.
		rule := []any{"acl", "setuser", objectID, "on", "~*", "+@all", "resetpass", ">" + token}
		if n := len(f.issued); n > 1 {
			rule = append(rule, ">"+f.issued[n-2].Token)
		}
		if err := s.Client.Do(context.Background(), rule...).Err(); err != nil {
			t.Error(err)
		}
	}
	st := connect(t, s, f)
	require.NoError(t, st.Connect(t.Context()))
	s.DoAll("config", "resetstat")
	testenv.Await(t, "the first token is no longer good", func() bool {
		require.NoError(t, st.Command("incr", []string{"n"}).Run(t.Context()).Err())
		return f.requests() > 3
	})
	require.Equal(t, objectID, st.Client().Do(t.Context(), "acl", "whoami").Val())
	require.NotEmpty(t, s.Nodes()[0].Info("commandstats", "cmdstat_auth"), "an open connection logged in again")

	s.DoAll("client", "kill", "user", objectID)
	testenv.Await(t, "new connections log in with the newest token", func() bool {
		return st.Command("incr", []string{"n"}).Run(t.Context()).Err() == nil
	})
	f.fail(errors.New("the test is over"))
}

func TestAnIdentityThatNeverWorkedIsARefusal(t *testing.T) {
	s := testenv.Real(t, testenv.On(testenv.TLS))
	st := connect(t, s, &fakeEntra{t: t, failure: errors.New("identity not found")})
	require.ErrorIs(t, st.Connect(t.Context()), store.ErrDenied)
	_, err := st.Get(t.Context(), "a")
	require.ErrorContains(t, err, "identity not found")
	require.ErrorIs(t, st.Refusal(), store.ErrDenied)
}

func TestTokensAreRenewedEarlyAndNotTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeEntra{t: t, life: time.Hour}
		p := f.provider()
		renewed, closeFirst := listen(t, p)
		_, closeSecond := listen(t, p)
		leads, last := map[time.Duration]bool{}, time.Now()
		for range 20 {
			now := <-renewed
			lead := time.Hour - now.Sub(last)
			require.True(t, lead >= 4*time.Minute && lead < 5*time.Minute, lead)
			leads[lead], last = true, now
		}
		require.Greater(t, len(leads), 10)

		synctest.Wait()
		closeFirst()
		closeSecond()
		time.Sleep(24 * time.Hour)
		require.Equal(t, 21, f.requests(), "connections share a token, and none is fetched without them")
	})
}

func TestAnOutageOfEntraLeavesTheTokenInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeEntra{t: t, life: time.Hour}
		p := f.provider()
		renewed, closeFirst := listen(t, p)
		defer closeFirst()
		f.fail(errors.New("503"))
		time.Sleep(59 * time.Minute)
		_, closeSecond := listen(t, p)
		closeSecond()

		time.Sleep(2 * time.Minute)
		_, _, err := p.Subscribe(auth.NewReAuthCredentialsListener(nil, nil))
		require.ErrorContains(t, err, "503")
		require.NotErrorIs(t, err, store.ErrDenied, "the settings are good, so the replica stays ready")
		require.Less(t, f.requests(), 100)

		f.fail(nil)
		healed := time.Now()
		require.LessOrEqual(t, (<-renewed).Sub(healed), time.Second)
	})
}

func TestASlowTokenOutlivesTheCommandThatAskedForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeEntra{t: t, life: time.Hour, delay: time.Second}
		p := f.provider().(auth.ContextStreamingCredentialsProvider)
		ctx, cancel := context.WithTimeout(t.Context(), store.DefaultTimeout)
		defer cancel()
		start := time.Now()
		_, _, err := p.SubscribeWithContext(ctx, auth.NewReAuthCredentialsListener(nil, nil))
		require.ErrorContains(t, err, "yet")
		require.Equal(t, store.DefaultTimeout, time.Since(start))

		_, closeConnection := listen(t, p)
		closeConnection()
		require.Equal(t, 1, f.requests())
	})
}

func TestATokenGoesOnlyToAVerifiedServer(t *testing.T) {
	for want, cfg := range map[string]store.Config{
		"only over TLS":    {URL: "redis://127.0.0.1:1"},
		"verified server":  {URL: "rediss://127.0.0.1:1?skip_verify=true"},
		"do not skip":      {URL: "rediss://127.0.0.1:1", TLS: &tls.Config{InsecureSkipVerify: true}},
		"login of its own": {URL: "rediss://:hunter2@127.0.0.1:1"},
		"no sentinels":     {URL: "rediss://127.0.0.1:1?master_name=main", Mode: store.Sentinel},
	} {
		err := entra.Configure(&cfg, &fakeEntra{})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
		require.Nil(t, cfg.Credentials)
	}
}
