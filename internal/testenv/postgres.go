package testenv

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

// The roles of a test's PostgreSQL. Every role's first password is PostgresPassword.
const (
	// PostgresOwner owns the database, and is no superuser.
	PostgresOwner     = "shop"
	PostgresSuperuser = "postgres"
	PostgresPassword  = "a-password-for-tests"
)

// nobody is the user and group that run a server when the tests run as root,
// which PostgreSQL and PgBouncer refuse.
const nobody = 65534

// Postgres is a PostgreSQL server that is private to one test.
type Postgres struct {
	Addr string
	// Bin is the directory of its programs.
	Bin string
	// Owner and Superuser are connections of those roles.
	Owner, Superuser *pgxpool.Pool

	t       testing.TB
	dir     string
	port    int
	process *process
}

// findPostgres returns the directory of the server's programs.
var findPostgres = sync.OnceValues(func() (string, error) {
	if chosen := os.Getenv("RECALC_TEST_POSTGRES"); chosen != "" {
		return chosen, nil
	}
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(slices.Max(debian)), nil
	}
	return "", errors.New("no PostgreSQL server: install one, or name the directory of its initdb in RECALC_TEST_POSTGRES")
})

// NeedPostgres returns the directory of PostgreSQL's programs. Without them the
// test is skipped, or fails if CI is true.
func NeedPostgres(t testing.TB) string {
	t.Helper()
	bin, err := findPostgres()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return bin
}

// emptyCluster is made once, since copying it costs a tenth of what initdb does.
var emptyCluster struct {
	sync.Mutex
	dir string
}

func initCluster(t testing.TB, bin string) string {
	emptyCluster.Lock()
	defer emptyCluster.Unlock()
	if emptyCluster.dir != "" {
		return emptyCluster.dir
	}
	dir := serverDir(t)
	data := filepath.Join(dir, "data")
	run := func(input, program string, args ...string) {
		cmd := unprivileged(dir, filepath.Join(bin, program), args...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.CombinedOutput()
		require.NoErrorf(t, err, "%s: %s", program, out)
	}
	run("", "initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", "--wal-segsize=1", data)
	run(fmt.Sprintf("set password_encryption = md5\ncreate role %s login password '%[2]s'\nalter role postgres password '%[2]s'\nalter database postgres owner to %[1]s\n",
		PostgresOwner, PostgresPassword), "postgres", "--single", "-F", "-D", data, "postgres")
	require.NoError(t, os.WriteFile(filepath.Join(data, "pg_hba.conf"),
		[]byte("host all all 127.0.0.1/32 md5\nhost replication all 127.0.0.1/32 trust\n"), 0o600))
	emptyCluster.dir = data
	return data
}

// NewPostgres starts a server with an empty database for the length of the
// test. settings are further lines of its postgresql.conf.
func NewPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	p := planPostgres(t)
	require.NoError(t, os.CopyFS(p.data(), os.DirFS(initCluster(t, p.Bin))))
	p.launch(settings)
	return p
}

// NewPostgresTLS is [NewPostgres] for a server that refuses plain connections.
// Its certificate is signed by the CA in caFile.
func NewPostgresTLS(t testing.TB) (p *Postgres, caFile string) {
	t.Helper()
	p, certs := planPostgres(t), newCertificates(t)
	require.NoError(t, os.CopyFS(p.data(), os.DirFS(initCluster(t, p.Bin))))
	require.NoError(t, os.Rename(certs.server.certFile, filepath.Join(p.data(), "server.crt")))
	require.NoError(t, os.Rename(certs.server.keyFile, filepath.Join(p.data(), "server.key")))
	require.NoError(t, os.WriteFile(filepath.Join(p.data(), "pg_hba.conf"), []byte("hostssl all all 127.0.0.1/32 md5\n"), 0o600))
	p.launch([]string{"ssl = on"})
	return p, certs.caFile
}

// Standby starts a server that follows this one.
func (p *Postgres) Standby() *Postgres {
	p.t.Helper()
	s := planPostgres(p.t)
	out, err := exec.Command(filepath.Join(p.Bin, "pg_basebackup"), "--no-sync", "--checkpoint=fast", "--write-recovery-conf",
		"--dbname="+p.URLOf(PostgresSuperuser), "--pgdata="+s.data()).CombinedOutput()
	require.NoErrorf(p.t, err, "pg_basebackup: %s", out)
	s.launch(nil)
	return s
}

func planPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := &Postgres{Bin: NeedPostgres(t), t: t, dir: serverDir(t)}
	port := reservePort(t)
	p.Addr, p.port = loopback(port.port), port.port
	t.Cleanup(func() {
		port.Close()
		os.RemoveAll(p.dir)
	})
	return p
}

func (p *Postgres) data() string    { return filepath.Join(p.dir, "data") }
func (p *Postgres) logPath() string { return filepath.Join(p.dir, "log") }

func (p *Postgres) launch(settings []string) {
	settings = append([]string{
		"listen_addresses = '127.0.0.1'", "port = " + strconv.Itoa(p.port), "unix_socket_directories = ''",
		"fsync = off", "dynamic_shared_memory_type = mmap", "wal_keep_size = 64MB",
	}, settings...)
	require.NoError(p.t, os.WriteFile(filepath.Join(p.data(), "postgresql.conf"), []byte(strings.Join(settings, "\n")+"\n"), 0o600))
	require.NoError(p.t, os.Chmod(p.data(), 0o700))
	handOver(p.t, p.dir)
	p.t.Cleanup(func() {
		p.Crash()
		if p.t.Failed() {
			p.t.Logf("log of PostgreSQL:\n%s", tail(p.logPath(), 15))
		}
	})
	p.Start()
	p.Owner, p.Superuser = p.Connect(PostgresOwner), p.Connect(PostgresSuperuser)
}

// Start starts a server that has been stopped, and waits until it answers.
func (p *Postgres) Start() {
	p.t.Helper()
	p.process = spawn(p.t, unprivileged(p.dir, filepath.Join(p.Bin, "postgres"), "-D", p.data()), p.logPath())
	Await(p.t, "PostgreSQL to answer", func() bool {
		require.False(p.t, p.process.ended(), "PostgreSQL exited")
		conn, err := pgx.Connect(context.Background(), p.URL())
		return err == nil && conn.Close(context.Background()) == nil
	})
}

// Stop shuts the server down in good order.
func (p *Postgres) Stop() { p.end(syscall.SIGINT) }

// Crash ends the server at once, so that its next start is a recovery.
func (p *Postgres) Crash() { p.end(syscall.SIGQUIT) }

func (p *Postgres) end(sig syscall.Signal) {
	if p.process == nil {
		return
	}
	p.process.signal(sig)
	p.process.wait(0)
	if p.Owner != nil {
		p.Owner.Reset()
		p.Superuser.Reset()
	}
}

// URL is the database's address, with the login of its owner.
func (p *Postgres) URL() string { return p.URLOf(PostgresOwner) }

// URLOf is the database's address, with the login of a role.
func (p *Postgres) URLOf(role string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/postgres", role, PostgresPassword, p.Addr)
}

// Connect returns connections of a role, until the test ends.
func (p *Postgres) Connect(role string) *pgxpool.Pool {
	pool, err := pgxpool.New(context.Background(), p.URLOf(role)+"?pool_max_conns=16&default_query_exec_mode=exec")
	require.NoError(p.t, err)
	p.t.Cleanup(pool.Close)
	return pool
}

// NewRole adds a role that may log in and do nothing else, and returns its URL.
func (p *Postgres) NewRole(name string) string {
	_, err := p.Superuser.Exec(context.Background(), fmt.Sprintf("create role %s login password '%s'", name, PostgresPassword))
	require.NoError(p.t, err)
	return p.URLOf(name)
}

// Exec runs statements as the owner, in one transaction.
func (p *Postgres) Exec(sql string) {
	p.t.Helper()
	_, err := p.Owner.Exec(context.Background(), sql)
	require.NoError(p.t, err, sql)
}

// Int returns the number that a query selects, as the superuser sees it.
func (p *Postgres) Int(sql string) (n int) {
	p.t.Helper()
	require.NoError(p.t, p.Superuser.QueryRow(context.Background(), sql).Scan(&n), sql)
	return n
}

// PgBouncer starts one in transaction mode before the server, and returns the owner's URL through it.
func (p *Postgres) PgBouncer() string {
	p.t.Helper()
	program := "/usr/sbin/pgbouncer" // off the PATH of Debian's ordinary users
	if _, err := os.Stat(program); err != nil {
		program = Need(p.t, "pgbouncer")
	}
	dir, port := serverDir(p.t), reservePort(p.t)
	settings := fmt.Sprintf("[databases]\npostgres = host=127.0.0.1 port=%d\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"+
		"unix_socket_dir =\nauth_type = md5\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n", p.port, port.port)
	require.NoError(p.t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(settings), 0o600))
	require.NoError(p.t, os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", PostgresOwner, PostgresPassword), 0o600))
	handOver(p.t, dir)
	bouncer := spawn(p.t, unprivileged(dir, program, "pgbouncer.ini"), filepath.Join(dir, "log"))
	p.t.Cleanup(func() {
		bouncer.kill()
		port.Close()
	})
	Await(p.t, "PgBouncer to listen", func() bool { return listening(loopback(port.port)) })
	return strings.Replace(p.URL(), p.Addr, loopback(port.port), 1)
}

// serverDir makes a scratch directory that an unprivileged server can reach and write.
func serverDir(t testing.TB) string {
	dir := scratchDir(t)
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o711))
	handOver(t, dir)
	return dir
}

// handOver gives a directory and all in it to the user of unprivileged.
func handOver(t testing.TB, dir string) {
	if os.Geteuid() == 0 {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chown(path, nobody, nobody))
		}))
	}
}

// unprivileged returns a command that runs in dir, and never as root.
func unprivileged(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}
