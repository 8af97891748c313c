//go:build profile

// The harness lays this file over a main package with go build -overlay, so the
// product holds no trace of it. SIGUSR1 starts a CPU profile, and the next one
// ends it and writes the allocations too.
package main

import (
	"bytes"
	"errors"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

func init() {
	toggles := make(chan os.Signal, 2)
	signal.Notify(toggles, syscall.SIGUSR1)
	go func() {
		for range toggles {
			if err := profileUntil(toggles, os.Getenv("BENCH_PROFILE")); err != nil {
				log.Fatal(err)
			}
		}
	}()
}

func profileUntil(stop <-chan os.Signal, stem string) error {
	var cpu, allocs bytes.Buffer
	if err := pprof.StartCPUProfile(&cpu); err != nil {
		return err
	}
	<-stop
	pprof.StopCPUProfile()
	return errors.Join(
		pprof.Lookup("allocs").WriteTo(&allocs, 0),
		os.WriteFile(stem+".cpu.prof", cpu.Bytes(), 0o644),
		os.WriteFile(stem+".allocs.prof", allocs.Bytes(), 0o644),
		os.WriteFile("profiled", nil, 0o644)) // tells the harness that both are whole
}
