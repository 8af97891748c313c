package rig

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

//go:embed load.lua
var loadLua []byte

// Mode is the kind of request in a Load; load.lua describes each.
type Mode string

// The modes.
const (
	Enqueue  Mode = "enqueue"
	Read     Mode = "read"
	ReadMany Mode = "many"
	Get      Mode = "get"
)

// Load is a run of wrk, with one thread.
type Load struct {
	URL, Token   string
	Mode         Mode
	Count, First int
	Connections  int
	// Duration is rounded up to whole seconds.
	Duration time.Duration
}

// Outcome is what a Load achieved.
type Outcome struct {
	Succeeded, Failed int
	Took, P99         time.Duration
	// CPU is wrk's own.
	CPU time.Duration
}

// Generate runs l.
func (r *Rig) Generate(l Load) (o Outcome, err error) {
	script := filepath.Join(r.Dir, "load.lua")
	if err := os.WriteFile(script, loadLua, 0o600); err != nil {
		return o, err
	}
	cmd := exec.CommandContext(r, "wrk", "-t1", "-c", strconv.Itoa(l.Connections), "--timeout", "30s",
		"-d", fmt.Sprint(math.Ceil(l.Duration.Seconds())), "-s", script, "-H", "Authorization: Bearer "+l.Token,
		l.URL, "--", string(l.Mode), strconv.Itoa(l.Count), strconv.Itoa(l.First))
	output, err := cmd.CombinedOutput()
	_, result, _ := bytes.Cut(output, []byte("RESULT "))
	if err != nil || json.Unmarshal(result, &o) != nil {
		return o, errors.Join(fmt.Errorf("wrk gave no result:\n%s", output), err, context.Cause(r))
	}
	o.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return o, nil
}
