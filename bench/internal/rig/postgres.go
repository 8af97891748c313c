package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// nobody runs PostgreSQL when the harness runs as root, which PostgreSQL refuses.
const nobody = 65534

// Postgres is an empty server that does not wait for its disk.
type Postgres struct {
	// URL has a query, to which more can be added.
	URL string
	*pgxpool.Pool
}

// StartPostgres starts the server whose programs are in the directory bin.
func (r *Rig) StartPostgres(bin string) (*Postgres, error) {
	dir, err := os.MkdirTemp("", "recalc-bench-postgres-")
	if err != nil {
		return nil, err
	}
	r.Defer(func() { _ = os.RemoveAll(dir) })
	var user *syscall.Credential
	if os.Getuid() == 0 {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, program), append(args, "-D", dir)...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Credential: user}
		return cmd
	}
	if text, err := command("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, text)
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	// SIGKILL would leave its shared memory behind.
	if _, err := r.start(command("postgres", "-h", "127.0.0.1", "-p", port, "-k", "", "--fsync=off", "--shared_buffers=256MB"), syscall.SIGQUIT); err != nil {
		return nil, err
	}
	p := &Postgres{URL: "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable"}
	if p.Pool, err = pgxpool.New(r, p.URL+"&pool_max_conns=16"); err != nil {
		return nil, err
	}
	r.Defer(p.Close)
	return p, r.Await("PostgreSQL", 10*time.Millisecond, func() (bool, error) { return p.Ping(r) == nil, nil })
}
