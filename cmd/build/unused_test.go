package main

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// moduleOf has a function for each name. Its body is a trap if the name starts with "!".
func moduleOf(names ...string) []byte {
	code, list := []byte{byte(len(names))}, []byte{byte(len(names))}
	for i, name := range names {
		body := []byte{0, 1, 1, end}
		name, dropped := strings.CutPrefix(name, "!")
		if dropped {
			body = trap
		}
		code = append(append(code, byte(len(body))), body...)
		list = append(append(list, byte(i), byte(len(name))), name...)
	}
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"), section(codeSection, code...),
		section(customSection, append([]byte("\x04name"), section(1, list...)...)...))
}

func TestDropUnusedCodeKeepsInitialisers(t *testing.T) {
	got, err := dropUnusedCode(moduleOf("main.main", "crypto_md5.New", "crypto_md5.init.0", "runtime.traceLocker.ok"))
	want := moduleOf("main.main", "!crypto_md5.New", "crypto_md5.init.0", "runtime.traceLocker.ok")
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("got % x, %v\nwant % x", got, err, want)
	}
}

func TestDropUnusedCodeRefuses(t *testing.T) {
	if _, err := dropUnusedCode(moduleOf("runtime.StartTrace")); err == nil || !strings.Contains(err.Error(), "StartTrace") {
		t.Errorf("a user of dropped code gives %v, want its name", err)
	}
	unnamed := append([]byte("\x00asm\x01\x00\x00\x00"), section(codeSection, 1, 2, 0, end)...)
	if _, err := dropUnusedCode(unnamed); !errors.Is(err, errLayout) {
		t.Errorf("a module with no names gives %v, want a refusal", err)
	}
}

// md5.New and sha1.New are always linked, so the names in the module cannot show that they are in use.
func TestOnlyUUIDImportsTheDroppedHashes(t *testing.T) {
	listed, err := goOutput("list", "-deps", "-f", `{{.ImportPath}} {{.Imports}}`, "../../wasm")
	if err != nil {
		t.Fatal(err)
	}
	var importers []string
	for _, match := range regexp.MustCompile(`(?m)^(\S+) .*crypto/(md5|sha1)\b`).FindAllStringSubmatch(listed, -1) {
		importers = append(importers, match[1])
	}
	if !slices.Equal(importers, []string{"github.com/google/uuid"}) {
		t.Errorf("%v import a hash that the build drops", importers)
	}
}
