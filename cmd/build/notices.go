package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const noticesPath = "dist/THIRD-PARTY-NOTICES.txt"

var noticeFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)(\.txt|\.md)?$`)

// A component is code of others that is compiled into dist/.
type component struct{ name, dir string }

func writeNotices() error {
	components, err := linkedComponents()
	if err != nil {
		return err
	}
	text := "outbox.wasm, outbox-debug.wasm, outbox-sw.js and outbox-worker.js contain the following code of others.\n"
	for _, c := range components {
		notices, err := c.notices()
		if err != nil {
			return err
		}
		text += fmt.Sprintf("\n%s\n%s\n%[1]s\n%[3]s", strings.Repeat("=", 78), c.name, notices)
	}
	return os.WriteFile(noticesPath, []byte(text), 0o644)
}

// linkedComponents asks the compiler, because go.mod also names the tools and the demo's server.
func linkedComponents() ([]component, error) {
	root, err := goOutput("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	// Some installers move Go's licence out of GOROOT. The packages vendored in it carry the same one.
	if _, err := os.Stat(filepath.Join(root, "LICENSE")); err != nil {
		root = filepath.Join(root, "src", "vendor", "golang.org", "x", "crypto")
	}
	components := []component{{"Go: the runtime, the standard library and wasm_exec.js", root}}

	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{"\t"}}{{.Dir}}{{end}}{{end}}`
	listed, err := goOutput("list", "-deps", "-f", format, "./wasm")
	if err != nil {
		return nil, err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n"))) {
		if name, dir, ok := strings.Cut(line, "\t"); ok {
			components = append(components, component{name, dir})
		}
	}
	return components, nil
}

func (c component) notices() (string, error) {
	entries, err := os.ReadDir(c.dir)
	if err != nil {
		return "", err
	}
	text := ""
	for _, entry := range entries {
		if !noticeFile.MatchString(entry.Name()) {
			continue
		}
		content, err := os.ReadFile(filepath.Join(c.dir, entry.Name()))
		if err != nil {
			return "", err
		}
		text += "\n" + string(content)
	}
	if text == "" {
		return "", fmt.Errorf("%s has no licence file in %s", c.name, c.dir)
	}
	return text, nil
}
