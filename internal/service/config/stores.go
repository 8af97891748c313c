package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/recalc/recalc/clients/store"
)

const embeddedURL = "memory://"

// Stores says where values and queues are kept.
type Stores struct {
	// Embedded says that the store is to run in this process. Cache then has no URL.
	Embedded bool
	Cache    store.Config
	// Queue is nil when the queues share the cache's server.
	Queue *store.Config

	implied bool // Embedded only because CACHE_URL is unset
}

// LoadStores reads only the settings of the stores.
func LoadStores(env Env) (Stores, error) {
	r := &reader{env: env}
	stores := r.stores()
	return stores, r.err()
}

func (r *reader) stores() Stores {
	shared := store.Config{
		Mode:        store.Standalone,
		Timeout:     time.Duration(r.integer("CACHE_COMMAND_TIMEOUT_MS", int(store.DefaultTimeout.Milliseconds()), 1, 60_000)) * time.Millisecond,
		ReplicaAcks: r.replicaAcks(),
		Stagger:     r.stagger(),
	}
	s := Stores{Cache: r.store("CACHE_", shared)}
	if s.implied = s.Cache.URL == "" && !r.failed("CACHE_URL"); s.implied || s.Cache.URL == embeddedURL {
		s.Embedded, s.Cache.URL = true, ""
		r.needsServer("CACHE_", s.Cache.Mode != store.Standalone)
		if shared.ReplicaAcks > 0 {
			r.fault("REPLICA_ACKS", "the embedded store has no replicas; set CACHE_URL, or use auto")
		}
	}

	shared.Mode = s.Cache.Mode
	switch queue := r.store("QUEUE_", shared); {
	case queue.URL == "":
		r.needsServer("QUEUE_", queue.Mode != s.Cache.Mode)
	case queue.URL == embeddedURL:
		r.fault("QUEUE_URL", "it names a durable server for the queues; use redis:// or rediss://, or unset it")
	case s.Embedded:
		r.fault("QUEUE_URL", "replicas that share a queue must share a cache too; set CACHE_URL")
	default:
		s.Queue = &queue
	}
	return s
}

// needsServer refuses the settings of a server that has no URL, since it was probably forgotten.
func (r *reader) needsServer(prefix string, hasMode bool) {
	for _, name := range []string{"MODE", "TLS_CA_FILE", "TLS_CERT_FILE", "TLS_KEY_FILE"} {
		if r.text(prefix+name) != "" && (name != "MODE" || hasMode) && !r.failed(prefix+"URL") {
			r.fault(prefix+name, "it describes the server at %sURL, which names none; set that too, or unset this", prefix)
		}
	}
}

func (r *reader) replicaAcks() int {
	text := r.text("REPLICA_ACKS")
	n, err := strconv.Atoi(text)
	switch {
	case text == "" || strings.EqualFold(text, "auto"):
		return 0
	case err != nil || n < 0 || n > 100:
		r.fault("REPLICA_ACKS", "use auto, or a number of replicas from 0 to 100")
		return 0
	}
	return cmp.Or(n, store.NoAcks)
}

// store reads the settings that start with prefix over those in cfg.
func (r *reader) store(prefix string, cfg store.Config) store.Config {
	if cfg.URL = r.url(prefix + "URL"); prefix == "CACHE_" {
		r.framework(&cfg)
	}
	if r.text(prefix+"MODE") != "" {
		cfg.Mode = r.choice(prefix+"MODE", store.Standalone, store.Sentinel, store.Cluster, store.Proxy)
	}
	if cfg.URL == "" || cfg.URL == embeddedURL {
		r.identity(prefix, &cfg)
		return cfg
	}
	cfg.TLS = r.tls(prefix + "TLS_")
	if path := r.text(prefix + "URL_FILE"); path != "" {
		// The file is read for each new connection, so a rotated password needs no restart.
		cfg.LatestURL = func() (string, error) {
			text, err := readText(path)
			return strings.TrimSpace(string(text)), err
		}
	}
	if !r.failed(prefix + "MODE") {
		if err := checkStore(cfg); err != nil {
			r.fault(prefix+"URL", "%v", cmp.Or(errors.Unwrap(err), err))
		}
	}
	r.identity(prefix, &cfg)
	return cfg
}

// checkStore asks the store package itself, which connects to nothing until it is used.
func checkStore(cfg store.Config) error {
	cfg.Logger = slog.New(slog.DiscardHandler)
	s, err := store.New(cfg)
	if err == nil {
		s.Close()
	}
	return err
}

// tls returns nil unless a private CA or a client certificate is given.
func (r *reader) tls(prefix string) *tls.Config {
	ca, cert, key := prefix+"CA_FILE", prefix+"CERT_FILE", prefix+"KEY_FILE"
	if r.text(ca)+r.text(cert)+r.text(key) == "" {
		return nil
	}
	cfg := &tls.Config{MinVersion: tls.VersionTLS12}
	if r.text(ca) != "" {
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(r.textFile(ca)) {
			r.fault(ca, "the file holds no certificate; use PEM, which starts with -----BEGIN CERTIFICATE-----")
		}
	}
	switch certPath, keyPath := r.text(cert), r.text(key); {
	case certPath == "" && keyPath == "":
	case certPath == "":
		r.fault(cert, "%s needs it; give the client certificate's PEM file", key)
	case keyPath == "":
		r.fault(key, "%s needs it; give the private key's PEM file", cert)
	default:
		// The files are read at each handshake, so a renewed certificate needs no restart.
		cfg.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return readKeyPair(certPath, keyPath) }
		if _, err := readKeyPair(certPath, keyPath); err != nil {
			r.fault(cert, "%v; give a PEM certificate here and its unencrypted key in %s", err, key)
		}
	}
	return cfg
}

func readKeyPair(certPath, keyPath string) (*tls.Certificate, error) {
	cert, err := readText(certPath)
	if err != nil {
		return nil, err
	}
	key, err := readText(keyPath)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &pair, err
}
