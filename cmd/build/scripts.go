package main

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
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
	{"web/presets/global.ts", "outbox-presets.js", api.FormatIIFE},
	{"web/presets/index.ts", "outbox-presets-module.js", api.FormatESModule},
	{"web/client/index.ts", "outbox-client.js", api.FormatESModule},
	{"web/element/index.ts", "outbox-element.js", api.FormatESModule},
	{"web/react/index.ts", "outbox-react.js", api.FormatESModule},
}

// oldestBrowsers are the versions that scripts/compat checks the bundles against.
var oldestBrowsers = []api.Engine{
	{Name: api.EngineSafari, Version: "16.4"},
	{Name: api.EngineChrome, Version: "111"},
	{Name: api.EngineFirefox, Version: "115"},
}

func bundleScripts(constants map[string]string) error {
	if err := copyGoRuntime(); err != nil {
		return err
	}
	for _, s := range scripts {
		result := api.Build(s.options(constants))
		if len(result.Errors) > 0 {
			return fmt.Errorf("bundling %s failed", s.source)
		}
	}
	return nil
}

func (s script) options(constants map[string]string) api.BuildOptions {
	return api.BuildOptions{
		EntryPoints:       []string{s.source},
		Outfile:           filepath.Join("dist", s.output),
		Format:            s.format,
		Bundle:            true,
		Write:             true,
		Target:            api.ES2022,
		Engines:           oldestBrowsers,
		MinifyWhitespace:  true,
		MinifySyntax:      true,
		MinifyIdentifiers: true,
		Define:            constants,
		External:          []string{"react"},
		Loader:            map[string]api.Loader{".css": api.LoaderText},
		Plugins:           []api.Plugin{{Name: "siblings", Setup: importSiblings}},
		// The copy command puts these files where an app's linter looks.
		Banner:   map[string]string{"js": "/* eslint-disable */"},
		LogLevel: api.LogLevelWarning,
	}
}

// importSiblings makes one page script import another in place of holding a copy,
// so that a page has one swManager whichever of them it loads.
func importSiblings(build api.PluginBuild) {
	build.OnResolve(api.OnResolveOptions{Filter: `^\.\./(client|element)/index\.js$`},
		func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			return api.OnResolveResult{Path: "./outbox-" + path.Base(path.Dir(args.Path)) + ".js", External: true}, nil
		})
}

// copyGoRuntime takes wasm_exec.js from the compiling toolchain: it fits no other.
func copyGoRuntime() error {
	root, err := goOutput("env", "GOROOT")
	if err != nil {
		return err
	}
	runtime, err := os.ReadFile(filepath.Join(root, "lib", "wasm", "wasm_exec.js"))
	if err != nil {
		return err
	}
	return os.WriteFile("web/wasm_exec.js", runtime, 0o644)
}

// goOutput runs a go command for the engine's platform.
func goOutput(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm", "GOFIPS140=off")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}
