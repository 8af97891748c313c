package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// asSaved returns text as various editors and shells write it.
func asSaved(t *testing.T, text string) map[string]string {
	windows := strings.ReplaceAll(text+"\n", "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		require.NoError(t, err)
		return encoded
	}
	return map[string]string{
		"bare": text, "newline": text + "\n", "blank lines": text + "\n\n", "CRLF": windows, "UTF-8 mark": "\ufeff" + windows,
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	}
}

func TestASecretsFileMayBeSavedByAnyEditor(t *testing.T) {
	const secret = "ünï " + testSecret
	for how, text := range asSaved(t, secret) {
		assert.Equal(t, secret, string(mustLoad(t, "JWT_SECRET=", "JWT_SECRET_FILE="+save(t, text)).Auth.Secret), how)
	}
	for how, text := range asSaved(t, " redis://:pw@127.0.0.1:1 ") {
		assert.Equal(t, "redis://:pw@127.0.0.1:1", mustLoad(t, "CACHE_URL_FILE="+save(t, text)).Cache.URL, how)
	}
}

func TestABinarySecretIsKept(t *testing.T) {
	secret := "\x80\x00\xff\n" + testSecret
	assert.Equal(t, secret, string(mustLoad(t, "JWT_SECRET=", "JWT_SECRET_FILE="+save(t, secret)).Auth.Secret))
}

func TestAnUnusableSecretsFileIsExplained(t *testing.T) {
	for want, path := range map[string]string{
		"the file is empty": save(t, " \r\n"),
		"ends with a blank": save(t, testSecret+" \r\n"),
		"no such file":      "/no/such/secret",
		"is a directory":    t.TempDir(),
		"over 4 MiB":        save(t, strings.Repeat("x", maxFileBytes+1)),
		"only 5 bytes":      save(t, "short\n"),
	} {
		_, err := load("JWT_SECRET=", "JWT_SECRET_FILE="+path)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "\n", "one fault")
	}
	_, err := load("JWT_SECRET_FILE=" + save(t, testSecret))
	assert.ErrorContains(t, err, "JWT_SECRET is set too")
}

func TestAnUnreadableCacheURLFileIsNotTheEmbeddedStore(t *testing.T) {
	cfg, err := load("CACHE_URL_FILE=/no/such/url", "HOST=0.0.0.0")
	assert.ErrorContains(t, err, "CACHE_URL_FILE")
	assert.False(t, cfg.Embedded)
}

func TestNoFaultShowsASecret(t *testing.T) {
	for _, setting := range []string{
		"JWT_SECRET=hunter2",
		"CACHE_URL=redis://:hunter2@",
		"CACHE_URL=redis://:hunter2/x@127.0.0.1:1",
		"CACHE_URL=redis://:hunter2%zz@127.0.0.1:1",
		"CACHE_URL=cache.example:6380,password=hunter2,ssl=True",
		"QUEUE_URL=redis://127.0.0.1:1?master_name=m&password=hunter2",
		"PRODUCTS_SERVICE_URL=ftp://me:hunter2@products",
		"JWT_JWKS_URL=keys?key=hunter2",
	} {
		_, err := load(redisURL, setting)
		name, _, _ := strings.Cut(setting, "=")
		require.ErrorContains(t, err, name)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
