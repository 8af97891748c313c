package testenv

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/recalc/recalc/clients/store"
)

// SentinelOverTLS starts a sentinel that is reached and certified as localhost,
// and a primary that it announces as 127.0.0.1. The primary has a certificate of
// its own, for the given name or address.
func SentinelOverTLS(t testing.TB, primaryCertifiedAs string) store.Config {
	t.Helper()
	prog, err := findProgram()
	if err != nil {
		t.Skip(err)
	}
	d := &deployment{program: prog, t: t, certs: newCertificates(t)}
	t.Cleanup(d.destroy)
	primary, sentinel := d.addNode(), d.newNode()
	sentinel.sentinel, d.sentinels = true, []*Node{sentinel}
	primary.configure(append(d.tlsLines(primary, primaryCertifiedAs), `save ""`)...)
	sentinel.configure(append(d.tlsLines(sentinel, "localhost"), "tls-replication yes",
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 1", masterName, primary.port.port))...)
	for _, n := range d.all() {
		n.start()
		Await(t, n.Addr+" to listen", func() bool { return listening(n.Addr) })
	}
	return store.Config{
		URL:  fmt.Sprintf("rediss://localhost:%d?master_name=%s", sentinel.port.port, masterName),
		Mode: store.Sentinel, TLS: d.clientTLS(), Timeout: 5 * time.Second, Logger: slog.New(slog.DiscardHandler),
	}
}

// tlsLines makes n speak only TLS, with a new certificate for name.
func (d *deployment) tlsLines(n *Node, name string) []string {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "node"}, DNSNames: []string{name}}
	if ip := net.ParseIP(name); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	id := issue(d.t, n.dir, &d.certs.ca, template)
	return []string{
		"port 0", fmt.Sprintf("tls-port %d", n.port.port), "tls-auth-clients yes", fmt.Sprintf("tls-ca-cert-file %q", d.certs.caFile),
		fmt.Sprintf("tls-cert-file %q", id.certFile), fmt.Sprintf("tls-key-file %q", id.keyFile),
	}
}
