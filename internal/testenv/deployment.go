package testenv

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	// SmallestACL is the commands that recalc needs on any server. A cluster
	// adds +cluster|slots +asking, and servers from Redis 7 on take away function.
	SmallestACL = "+@read +@write +@connection -@dangerous +info -scan -randomkey +eval +evalsha +time +wait"
	// RestrictedUser is the login that [Restricted] and [ACL] create.
	RestrictedUser = "recalc"

	masterName = "main"
	// failureTimeoutMS is the silence after which peers think a node dead. Less
	// would start failovers on a machine that is only busy.
	failureTimeoutMS = 2000
	slots            = 16384
)

var adminPassword, restrictedPassword = rand.Text(), rand.Text()

// deployment is the processes of one store.
type deployment struct {
	plan
	program   program
	nodes     []*Node // those that hold data
	sentinels []*Node
	certs     *certificates

	t        testing.TB // the test that holds it
	spoiled  bool       // a fault was injected, so no other test may have it
	settings string     // the nodes' settings when they started
}

// idle holds, by plan, deployments that take seconds to form and that the last
// test left as it found them.
var idle = struct {
	sync.Mutex
	byPlan map[string][]*deployment
}{byPlan: map[string][]*deployment{}}

// lease gives t an empty deployment of its own until it ends.
func lease(t testing.TB, prog program, p plan) *deployment {
	if p.topology == ACL && p.aclKeys == "" {
		p.aclKeys = "*"
	}
	key := fmt.Sprint(p)
	d := &deployment{plan: p, program: prog}
	idle.Lock()
	if kept := idle.byPlan[key]; len(kept) > 0 {
		d, idle.byPlan[key] = kept[0], kept[1:]
	}
	idle.Unlock()

	d.t = t
	keep := false
	t.Cleanup(func() {
		if !keep {
			d.destroy()
			return
		}
		idle.Lock()
		defer idle.Unlock()
		idle.byPlan[key] = append(idle.byPlan[key], d)
	})
	if d.nodes == nil {
		d.build()
	} else {
		d.reuse()
	}
	// Cleanups run last first, so this one still has the nodes' clients.
	t.Cleanup(func() {
		slow := p.topology == Sentinel || d.slotted()
		keep = slow && !d.spoiled && !t.Failed() && d.readSettings() == d.settings
	})
	return d
}

func (d *deployment) slotted() bool { return d.topology == Cluster || d.topology == Proxy }

func (d *deployment) all() []*Node { return slices.Concat(d.nodes, d.sentinels) }

func (d *deployment) build() {
	switch d.topology {
	case Sentinel:
		d.planSentinel()
	case Cluster:
		d.planCluster(3, 1+d.spares)
	case Proxy:
		d.planCluster(1, 0)
	case TLS:
		d.certs = newCertificates(d.t)
		n := d.addNode()
		d.configureData(n, "port 0", fmt.Sprintf("tls-port %d", n.port.port), "tls-auth-clients yes",
			fmt.Sprintf("tls-ca-cert-file %q", d.certs.caFile),
			fmt.Sprintf("tls-cert-file %q", d.certs.server.certFile),
			fmt.Sprintf("tls-key-file %q", d.certs.server.keyFile))
	default:
		d.configureData(d.addNode())
	}
	// Primaries come first, so that no replica has to wait to try again.
	for _, n := range d.all() {
		n.connect(d.t)
		n.start()
		n.awaitAnswer()
	}
	d.awaitHealthy()
	d.settings = d.readSettings()
}

func (d *deployment) reuse() {
	for _, n := range d.all() {
		n.connect(d.t)
	}
	d.awaitHealthy()
	for _, n := range d.nodes {
		if n.isPrimary() {
			n.Do("FLUSHALL")
		}
		n.Do("SCRIPT", "FLUSH")
		n.Do("CONFIG", "RESETSTAT")
	}
}

func (d *deployment) destroy() {
	for _, n := range d.all() {
		if n.process != nil {
			n.process.kill()
			if d.t.Failed() && len(d.nodes) > 1 {
				d.t.Logf("log of %s:\n%s", n.Addr, tail(n.path("log"), 12))
			}
		}
		n.port.Close()
		os.RemoveAll(n.dir)
	}
}

// readSettings describes everything that a test can change besides the data.
func (d *deployment) readSettings() string {
	var all strings.Builder
	ctx := context.Background()
	for _, n := range d.nodes {
		fmt.Fprintln(&all, n.Client.ConfigGet(ctx, "*").Val(), n.Client.ACLList(ctx).Val())
	}
	return all.String()
}

func (d *deployment) newNode() *Node {
	id := make([]byte, 20)
	rand.Read(id)
	port := reservePort(d.t)
	return &Node{Addr: loopback(port.port), d: d, dir: scratchDir(d.t), port: port, id: hex.EncodeToString(id)}
}

func (d *deployment) addNode() *Node {
	n := d.newNode()
	d.nodes = append(d.nodes, n)
	return n
}

func (d *deployment) configureData(n *Node, lines ...string) {
	shared := []string{
		`save ""`, "requirepass " + adminPassword, "masterauth " + adminPassword,
		// A synchronisation through a file would leave a snapshot to restart from.
		"repl-diskless-sync yes", "repl-diskless-sync-delay 0", "repl-diskless-load swapdb",
	}
	if d.aclKeys != "" {
		user := fmt.Sprintf("user %s on >%s ~%s %s", RestrictedUser, restrictedPassword, d.aclKeys, SmallestACL)
		if d.topology == Cluster {
			user += " +cluster|slots +asking"
		}
		if d.program.major >= 7 {
			user += " -function"
		}
		shared = append(shared, user)
	}
	n.configure(slices.Concat(shared, lines, d.config)...)
}

// planSentinel tells each sentinel of all the others, and of the replicas,
// which saves the seconds that discovery takes.
func (d *deployment) planSentinel() {
	primary := d.addNode()
	d.configureData(primary)
	for range 1 + d.spares {
		d.configureData(d.addNode(), fmt.Sprintf("replicaof 127.0.0.1 %d", primary.port.port))
	}
	for range 3 {
		n := d.newNode()
		n.sentinel = true
		d.sentinels = append(d.sentinels, n)
	}
	for _, n := range d.sentinels {
		lines := []string{
			"sentinel myid " + n.id,
			fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 2", masterName, primary.port.port),
			fmt.Sprintf("sentinel auth-pass %s %s", masterName, adminPassword),
			fmt.Sprintf("sentinel down-after-milliseconds %s %d", masterName, failureTimeoutMS),
			fmt.Sprintf("sentinel failover-timeout %s %d", masterName, 2*failureTimeoutMS),
		}
		for _, replica := range d.nodes[1:] {
			lines = append(lines, fmt.Sprintf("sentinel known-replica %s 127.0.0.1 %d", masterName, replica.port.port))
		}
		for _, peer := range d.sentinels {
			if peer != n {
				lines = append(lines, fmt.Sprintf("sentinel known-sentinel %s 127.0.0.1 %d %s", masterName, peer.port.port, peer.id))
			}
		}
		n.configure(lines...)
	}
}

// planCluster writes each node the nodes.conf of a cluster that has already
// formed, which saves the seconds that gossip takes.
func (d *deployment) planCluster(shards, replicas int) {
	for range shards * (1 + replicas) {
		d.addNode()
	}
	for _, self := range d.nodes {
		var lines []string
		for i, n := range d.nodes {
			shard := i % shards
			flags, primary, served := "master", "-", fmt.Sprintf(" %d-%d", shard*slots/shards, (shard+1)*slots/shards-1)
			if i >= shards {
				flags, primary, served = "slave", d.nodes[shard].id, ""
			}
			if n == self {
				flags = "myself," + flags
			}
			lines = append(lines, fmt.Sprintf("%s %s@%d %s %s 0 0 %d connected%s",
				n.id, n.Addr, n.port.port+clusterBusOffset, flags, primary, shard+1, served))
		}
		self.write("nodes.conf", append(lines, fmt.Sprintf("vars currentEpoch %d lastVoteEpoch 0", shards))...)
		d.configureData(self, "cluster-enabled yes", "cluster-replica-validity-factor 0",
			fmt.Sprintf("cluster-node-timeout %d", failureTimeoutMS))
	}
}

func (d *deployment) clientTLS() *tls.Config {
	if d.certs == nil {
		return nil
	}
	return d.certs.clientConfig.Clone()
}
