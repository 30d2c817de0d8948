// Command build writes dist/: the engine, the worker's glue and the scripts for pages.
// It needs only Go, because esbuild is a Go library.
package main

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log"
	"os"
	"os/exec"
)

const modulePath = "dist/outbox.wasm"

func main() {
	log.SetFlags(0)
	if err := build(); err != nil {
		log.Fatal("build: ", err)
	}
}

func build() error {
	if err := os.MkdirAll("dist", 0o755); err != nil {
		return err
	}
	module, err := compileModule()
	if err != nil {
		return err
	}
	hash := sha256.Sum256(module)
	if err := bundleScripts(hex.EncodeToString(hash[:])); err != nil {
		return err
	}
	return reportSizes()
}

func compileModule() ([]byte, error) {
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", modulePath, "./wasm")
	cmd.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("compiling the engine: %w", err)
	}
	return os.ReadFile(modulePath)
}
