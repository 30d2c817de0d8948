// Command build writes dist/: the engine, the worker's glue and the scripts for pages.
// It needs only Go, because esbuild is a Go library.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
)

const (
	linkedPath      = ".tools/linked.wasm"
	modulePath      = "dist/outbox.wasm"
	debugModulePath = "dist/outbox-debug.wasm"

	// knownGo is the release whose runtime tables symbols.go was written for.
	knownGo = "go1.26"
)

func main() {
	quick := flag.Bool("quick", false, "skip measuring the sizes")
	symbols := flag.Bool("symbols", false, "keep the names that a profile needs in outbox.wasm too")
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
	linked, err := compileEngine()
	if err != nil {
		return err
	}
	full, err := joinSegments(linked, unchanged)
	if err != nil {
		return err
	}
	module := full
	if !symbols {
		if module, err = strip(linked); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(modulePath, module, 0o644),
		os.WriteFile(debugModulePath, full, 0o644),
		writeNotices(),
		bundleScripts(map[string]string{"MODULE_HASH": quotedHash(module), "DEBUG_MODULE_HASH": quotedHash(full)}),
	)
}

func unchanged([]byte) error { return nil }

func quotedHash(module []byte) string { return fmt.Sprintf(`"%x"`, sha256.Sum256(module)) }

func compileEngine() ([]byte, error) {
	version, err := goOutput("env", "GOVERSION")
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(version, knownGo+".") {
		if err := os.Setenv("GOTOOLCHAIN", knownGo+".8"); err != nil { // Go then fetches that release
			return nil, err
		}
	}
	// Inlining adds 120 KB. It is off (-l) but in the runtime, where a third of that buys nearly all its speed.
	_, err = goOutput("build", "-trimpath", "-buildvcs=false", "-gcflags=all=-l",
		"-gcflags=runtime=", "-gcflags=internal/runtime/...=", "-gcflags=internal/abi=", "-gcflags=syscall/js=",
		"-ldflags=-w", "-o", linkedPath, "./wasm")
	if err != nil {
		return nil, err
	}
	linked, err := os.ReadFile(linkedPath)
	if err != nil {
		return nil, err
	}
	return dropUnusedCode(linked)
}

// strip leaves out the names that the browser's tools read, which are in a custom section, and those that Go reads.
func strip(linked []byte) ([]byte, error) {
	module, err := joinSegments(linked, stripSymbols)
	if err != nil {
		return nil, err
	}
	return rewriteSections(module, func(id byte, section []byte) ([]byte, error) {
		if id == customSection {
			return nil, nil
		}
		return section, nil
	})
}
