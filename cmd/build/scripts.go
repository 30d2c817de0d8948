package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// A script is one file of dist/.
type script struct {
	source, output string
	format         api.Format
}

var scripts = []script{
	{"web/worker/global.ts", "outbox-sw.js", api.FormatIIFE},
	{"web/worker/index.ts", "outbox-worker.js", api.FormatESModule},
}

func bundleScripts(moduleHash string) error {
	if err := copyGoRuntime(); err != nil {
		return err
	}
	for _, s := range scripts {
		result := api.Build(api.BuildOptions{
			EntryPoints:       []string{s.source},
			Outfile:           filepath.Join("dist", s.output),
			Format:            s.format,
			Bundle:            true,
			Write:             true,
			Target:            api.ES2022,
			MinifyWhitespace:  true,
			MinifySyntax:      true,
			MinifyIdentifiers: true,
			Define:            map[string]string{"MODULE_HASH": strconv.Quote(moduleHash)},
			LogLevel:          api.LogLevelWarning,
		})
		if len(result.Errors) > 0 {
			return fmt.Errorf("bundling %s failed", s.source)
		}
	}
	return nil
}

// copyGoRuntime takes wasm_exec.js from the compiling toolchain: it fits no other.
func copyGoRuntime() error {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return fmt.Errorf("finding GOROOT: %w", err)
	}
	runtime, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(root)), "lib", "wasm", "wasm_exec.js"))
	if err != nil {
		return err
	}
	return os.WriteFile("web/wasm_exec.js", runtime, 0o644)
}
