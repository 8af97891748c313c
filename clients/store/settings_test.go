package store_test

import (
	"crypto/tls"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/auth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lua"
	"github.com/recalc/recalc/internal/testenv"
)

func TestBadSettingsNameTheFixAndNeverThePassword(t *testing.T) {
	for name, tc := range map[string]struct {
		cfg  store.Config
		want string
	}{
		"no URL":                 {store.Config{}, "redis://"},
		"no scheme":              {store.Config{URL: "user:s3cret@127.0.0.1:1"}, "redis://"},
		"another scheme":         {store.Config{URL: "http://:s3cret@127.0.0.1:1"}, "redis://"},
		"bad port":               {store.Config{URL: "redis://:s3cret@127.0.0.1:port"}, "redis://"},
		"bad escape":             {store.Config{URL: "redis://:s3cret%zz@127.0.0.1:1"}, "percent-encode"},
		"slash in password":      {store.Config{URL: "redis://:12/s3cret@127.0.0.1:1"}, "percent-encode"},
		"hash in password":       {store.Config{URL: "redis://:12#s3cret@127.0.0.1:1"}, "percent-encode"},
		"query in password":      {store.Config{URL: "redis://:12?s3cret@127.0.0.1:1"}, "percent-encode"},
		"pair in password":       {store.Config{URL: "redis://:12?s3cret=x@127.0.0.1:1"}, "percent-encode"},
		"ampersand in password":  {store.Config{URL: "redis://127.0.0.1:1?master_name=m&password=a&s3cret", Mode: store.Sentinel}, "percent-encode"},
		"semicolon in password":  {store.Config{URL: "redis://127.0.0.1:1?master_name=m&password=a;s3cret", Mode: store.Sentinel}, "percent-encode"},
		"hash in query":          {store.Config{URL: "redis://127.0.0.1:1?master_name=m&password=a#s3cret", Mode: store.Sentinel}, "percent-encode"},
		"no host":                {store.Config{URL: "redis://:s3cret@"}, "host"},
		"bad database":           {store.Config{URL: "redis://:s3cret@127.0.0.1:1/first"}, "database"},
		"database on a cluster":  {store.Config{URL: "redis://:s3cret@127.0.0.1:1/3", Mode: store.Cluster}, "database"},
		"unknown mode":           {store.Config{URL: "redis://:s3cret@127.0.0.1:1", Mode: "ring"}, "standalone, sentinel, cluster or proxy"},
		"no master name":         {store.Config{URL: "redis://127.0.0.1:1?password=s3cret", Mode: store.Sentinel}, "?master_name="},
		"TLS without rediss":     {store.Config{URL: "redis://:s3cret@127.0.0.1:1", TLS: &tls.Config{}}, "rediss://"},
		"timeout without a unit": {store.Config{URL: "redis://:s3cret@127.0.0.1:1", Timeout: 250}, "Timeout is 250ns"},
		"negative timeout":       {store.Config{URL: "redis://:s3cret@127.0.0.1:1", Timeout: -time.Second}, "Timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := store.New(tc.cfg)
			require.ErrorContains(t, err, tc.want)
			assert.NotContains(t, err.Error(), "s3cret")
		})
	}
}

// firstFault returns the error of opening cfg, or else of using it as recalc
// would: on keys of every shard, and across slots unless the mode forbids it.
func firstFault(t *testing.T, cfg store.Config) error {
	st, err := store.New(cfg)
	if err != nil {
		return err
	}
	defer st.Close()
	keys := testenv.IDs("k", 10)
	calls := []*store.Call{}
	for _, key := range keys {
		calls = append(calls, st.Call(incr, []string{key}).Confirmed())
	}
	if !st.Slotted() {
		calls = append(calls, st.Call(incr, keys))
	}
	if err = store.Run(t.Context(), calls...); err != nil {
		assert.ErrorIs(t, err, store.ErrDenied)
		assert.ErrorIs(t, st.Refusal(), store.ErrDenied)
	}
	return err
}

func TestAWrongModeNamesTheRightOne(t *testing.T) {
	t.Parallel()
	for topology, wrong := range map[testenv.Topology][]store.Mode{
		testenv.Standalone: {store.Sentinel, store.Cluster},
		testenv.Sentinel:   {store.Standalone, store.Cluster, store.Proxy},
		testenv.Cluster:    {store.Standalone, store.Sentinel, store.Proxy},
		testenv.Proxy:      {store.Standalone},
	} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			s := testenv.Real(t, testenv.On(topology))
			for _, mode := range wrong {
				// Someone who has the mode wrong may have written the URL for either.
				other, _, _ := strings.Cut(s.URL(), "?")
				if mode == store.Sentinel {
					other += "?master_name=main"
				}
				for form, u := range map[string]string{"the right mode": s.URL(), "the wrong mode": other} {
					cfg := s.Config()
					cfg.Mode, cfg.URL = mode, u
					err := firstFault(t, cfg)
					if assert.Error(t, err, mode) {
						assert.Regexp(t, `CACHE_MODE.* to .*`+string(s.Config().Mode), err.Error(), "mode %s, URL for %s", mode, form)
					}
				}
			}
		})
	}
}

func TestAnUnknownMasterNameIsARefusalNotAnAbsence(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.Sentinel))
	st := s.Open(t, func(cfg *store.Config) { cfg.URL = strings.Replace(cfg.URL, "=main", "=mian", 1) })

	_, err := st.Get(t.Context(), "k")

	assert.ErrorIs(t, err, store.ErrDenied)
	assert.ErrorContains(t, err, `no master named "mian"`)
}

func TestAWrongPasswordIsARefusalThatDoesNotShowIt(t *testing.T) {
	t.Parallel()
	for _, topology := range []testenv.Topology{testenv.Standalone, testenv.Sentinel, testenv.Cluster} {
		t.Run(string(topology), func(t *testing.T) {
			s := testenv.Real(t, testenv.On(topology))
			for _, password := range []string{"s3cret", ""} {
				var log logs
				cfg := s.Config()
				log.attach(&cfg)
				cfg.URL = strings.ReplaceAll(cfg.URL, s.Nodes()[0].Client.Options().Password, password)

				err := firstFault(t, cfg)

				require.ErrorContains(t, err, "check the user and password")
				st := s.Open(t, func(c *store.Config) { *c = cfg })
				a, b := st.Command("get", []string{"{k}a"}), st.Command("get", []string{"{k}b"})
				require.ErrorIs(t, store.Run(t.Context(), a, b), store.ErrDenied)
				require.ErrorIs(t, b.Err(), store.ErrDenied, "every call of a pipeline hears of it")
				assert.NotContains(t, err.Error()+log.String(), "s3cret")
			}
		})
	}
}

func TestAMissingGrantIsNamed(t *testing.T) {
	t.Parallel()
	clock := lua.New("return redis.call('time')")
	for _, tc := range []struct {
		topology     testenv.Topology
		revoke, want string
	}{
		{testenv.ACL, "-eval", "+eval"},
		{testenv.ACL, "-evalsha", "+evalsha"},
		{testenv.ACL, "-time", "+time"},
		{testenv.ACL, "-info", "+info"},
		{testenv.ACL, "resetkeys", "~pattern"},
		{testenv.Sentinel, "-wait", "+wait"},
		{testenv.Cluster, "-cluster", "+cluster|slots"},
	} {
		t.Run(tc.revoke, func(t *testing.T) {
			t.Parallel()
			s := testenv.Real(t, testenv.On(tc.topology), testenv.Restricted("k"))
			s.DoAll("ACL", "SETUSER", testenv.RestrictedUser, tc.revoke)
			var log logs
			st := s.Open(t, log.attach)

			err := st.Call(clock, []string{"k"}).Confirmed().Run(t.Context()).Err()

			require.ErrorIs(t, err, store.ErrDenied)
			assert.ErrorContains(t, err, tc.want)
			assert.ErrorContains(t, st.Refusal(), tc.want)
			assert.Contains(t, log.String(), tc.want)
		})
	}
}

func TestARefusalEndsOnceItIsMended(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.ACL))
	st := s.Open(t)
	s.DoAll("ACL", "SETUSER", testenv.RestrictedUser, "-evalsha")
	require.ErrorIs(t, st.Call(incr, []string{"k"}).Optional().Run(t.Context()).Err(), store.ErrDenied)
	require.NoError(t, st.Refusal(), "an optional call may be refused")
	require.ErrorIs(t, bump(t, st, "k").Err(), store.ErrDenied)
	require.Error(t, st.Refusal())

	s.DoAll("ACL", "SETUSER", testenv.RestrictedUser, "+evalsha")

	require.NoError(t, bump(t, st, "k").Err())
	testenv.Await(t, "the refusal to end", func() bool { return st.Refusal() == nil })
}

func TestACertificateThatIsRejectedIsARefusal(t *testing.T) {
	t.Parallel()
	s := testenv.Real(t, testenv.On(testenv.TLS))
	require.NoError(t, firstFault(t, s.Config()))

	for want, change := range map[string]func(*tls.Config){
		"unknown authority": func(c *tls.Config) { c.RootCAs = nil },
		"another.example":   func(c *tls.Config) { c.ServerName = "another.example" },
	} {
		cfg := s.Config()
		change(cfg.TLS)
		assert.ErrorContains(t, firstFault(t, cfg), want)
	}

	// Under TLS 1.3 the server objects after the handshake, and its alert races its hang-up.
	st := s.Open(t, func(cfg *store.Config) { cfg.TLS.Certificates = nil })
	testenv.Await(t, "the server's objection", func() bool { return bump(t, st, "k").Err() != nil && st.Refusal() != nil })
	assert.ErrorContains(t, st.Refusal(), "client certificate")
}

// rotating hands out the latest of a series of passwords.
type rotating struct {
	mu       sync.Mutex
	password string
}

func (r *rotating) Subscribe(auth.CredentialsListener) (auth.Credentials, auth.UnsubscribeFunc, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return auth.NewBasicCredentials(testenv.RestrictedUser, r.password), func() error { return nil }, nil
}

func TestARotatedCredentialNeedsNoRestart(t *testing.T) {
	t.Parallel()
	for _, topology := range []testenv.Topology{testenv.ACL, testenv.Sentinel, testenv.Cluster} {
		t.Run(string(topology), func(t *testing.T) {
			s := testenv.Real(t, testenv.On(topology), testenv.Restricted("k"))
			s.DoAll("ACL", "SETUSER", testenv.RestrictedUser, "resetpass", ">first")
			credentials := &rotating{password: "first"}
			st := s.Open(t, func(cfg *store.Config) { cfg.Credentials = credentials })
			require.NoError(t, bump(t, st, "k").Err())

			s.DoAll("ACL", "SETUSER", testenv.RestrictedUser, "resetpass", ">second")
			s.DoAll("CLIENT", "KILL", "USER", testenv.RestrictedUser)
			testenv.Await(t, "the old password to be refused", func() bool { return bump(t, st, "k").Err() != nil && st.Refusal() != nil })
			credentials.mu.Lock()
			credentials.password = "second"
			credentials.mu.Unlock()

			awaitServing(t, st, "k")
		})
	}
}

func TestAnEncodedPasswordAndADatabaseAreHonoured(t *testing.T) {
	s := testenv.Real(t, testenv.On(testenv.Standalone))
	const password = "p@ss/w:rd?#%&=+"
	s.DoAll("ACL", "SETUSER", "app", "on", ">"+password, "~*", "+@all")
	u := url.URL{Scheme: "redis", User: url.UserPassword("app", password), Host: s.Nodes()[0].Addr, Path: "/3"}

	require.NoError(t, bump(t, s.Open(t, func(cfg *store.Config) { cfg.URL = u.String() }), "k").Err())

	assert.Contains(t, s.Nodes()[0].Info("keyspace", "db3"), "keys=1")
}
