// Command build writes dist/: the engine, the worker's glue and the scripts for pages.
// It needs only Go, because esbuild is a Go library.
package main

import (
	"crypto/sha256"
	"encoding/hex"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
)

const (
	linkedPath = ".tools/linked.wasm"
	modulePath = "dist/outbox.wasm"
)

func main() {
	quick := flag.Bool("quick", false, "skip measuring the sizes")
	symbols := flag.Bool("symbols", false, "keep the names and line numbers that a stack trace or a profile needs")
	flag.Parse()
	log.SetFlags(0)
	err := build(*symbols)
	if err == nil && !*quick {
		err = reportSizes()
	}
	if err != nil {
		log.Fatal("build: ", err)
	}
}

func build(symbols bool) error {
	if err := os.MkdirAll("dist", 0o755); err != nil {
		return err
	}
	module, err := compileModule(symbols)
	if err != nil {
		return err
	}
	if err := writeNotices(); err != nil {
		return err
	}
	hash := sha256.Sum256(module)
	return bundleScripts(hex.EncodeToString(hash[:]))
}

func compileModule(symbols bool) ([]byte, error) {
	strip := "-ldflags=-s -w"
	if symbols {
		strip = "-ldflags=-w"
	}
	// Inlining adds 120 KB. It is off (-l) but in the runtime, where a third of that buys nearly all its speed.
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-gcflags=all=-l",
		"-gcflags=runtime=", "-gcflags=internal/runtime/...=", "-gcflags=internal/abi=", "-gcflags=syscall/js=",
		strip, "-o", linkedPath, "./wasm")
	cmd.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("compiling the engine: %w", err)
	}
	linked, err := os.ReadFile(linkedPath)
	if err != nil {
		return nil, err
	}
	module, err := joinSegments(linked)
	if err == nil && !symbols {
		err = blankSymbols(module)
	}
	if err != nil {
		return nil, err
	}
	return module, os.WriteFile(modulePath, module, 0o644)
}
