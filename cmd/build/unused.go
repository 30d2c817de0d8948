package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
)

// unusedCode is code that Go's linker keeps, because only a check at run time rules it out. Names are as the module
// spells them, with an underscore for any punctuation but a full stop.
var unusedCode = []struct {
	functions string
	users     string // the functions that would put it to use
}{
	// uuid imports these for versions 3 and 5, and their packages register them.
	{`^crypto_(md5|sha1)\.`, `google_uuid\.NewHash$|^crypto_(md5|sha1)\.Sum$`},
	// Self-tests and a random number generator that need GODEBUG=fips140=on. The glue sets no GODEBUG.
	{`^crypto_internal_fips140_(aes|sha3|sha512|hmac|drbg\.(__Counter|NewCounter))`, `^crypto_(aes|cipher\.New|sha3|sha512|hmac)`},
	// Debugging aids that other GODEBUG settings turn on.
	{`^internal_bisect\.|^runtime\.(schedtrace|printScavTrace|checkFinalizersAndCleanups|dumpScanStats)`, `^os\.Setenv$`},
	// The runtime's metrics, which also count the uses of GODEBUG settings.
	{`^runtime\.initMetrics`, `^runtime_metrics\.|^os\.Setenv$`},
	// Calling a method through reflection.
	{`^reflect\.(callMethod|makeMethodValue|methodReceiver|funcLayout|newAbiDesc|__abiSeq_)`, `^reflect\.(MakeFunc|Value\.(Call|Method))`},
	// The execution tracer.
	{`^runtime\.(traceLocker\.[A-Z]|trace(Event)?Writer\.|traceAdvance($|\.)|__trace(Map|RegionAlloc|\w+Table)_\.)`, `^runtime\.StartTrace$`},
}

// initialiser matches what runs when a program starts, whether or not it uses the package.
var initialiser = regexp.MustCompile(`\.init(\.\d+)?$`)

// trap is the body of a function that has no variables and stops the program.
var trap = []byte{0, 0, end}

// dropUnusedCode replaces the body of each unused function with a trap.
func dropUnusedCode(module []byte) ([]byte, error) {
	names, err := functionNames(module)
	if err != nil {
		return nil, err
	}
	unused, err := findUnused(names)
	if err != nil {
		return nil, err
	}
	return rewriteSections(module, func(id byte, section []byte) ([]byte, error) {
		if id != codeSection {
			return section, nil
		}
		r := reader{rest: section}
		out := binary.AppendUvarint(nil, uint64(len(names)))
		r.expect(out...)
		for i := range names {
			body := r.take(r.number())
			if unused[i] {
				body = trap
			}
			out = append(binary.AppendUvarint(out, uint64(len(body))), body...)
		}
		if r.bad {
			return nil, errLayout
		}
		return out, nil
	})
}

func findUnused(names []string) ([]bool, error) {
	unused := make([]bool, len(names))
	for _, code := range unusedCode {
		functions, users := regexp.MustCompile(code.functions), regexp.MustCompile(code.users)
		for i, name := range names {
			if users.MatchString(name) {
				return nil, fmt.Errorf("%s needs code that the build drops: take %s out of unusedCode", name, code.functions)
			}
			unused[i] = unused[i] || functions.MatchString(name) && !initialiser.MatchString(name)
		}
	}
	return unused, nil
}

// functionNames are in the order of the functions' bodies.
func functionNames(module []byte) (names []string, err error) {
	_, err = rewriteSections(module, func(id byte, section []byte) ([]byte, error) {
		rest, ok := bytes.CutPrefix(section, []byte("\x04name\x01"))
		if id != customSection || !ok {
			return nil, nil
		}
		r := reader{rest: rest}
		r.number() // the length of the list in bytes
		for range r.number() {
			r.number() // the function's index
			names = append(names, string(r.take(r.number())))
		}
		if r.bad {
			return nil, errLayout
		}
		return nil, nil
	})
	return names, err
}
