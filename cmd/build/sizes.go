package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/andybalholm/brotli"
)

// budgets are in bytes after brotli. The build fails past one.
var budgets = []struct {
	path string
	most int
}{
	{modulePath, 850_000},
	{"dist/outbox-sw.js", 15_000},
	{"dist/outbox-presets.js", 13_000},
	{"dist/outbox-client.js", 6_500},
	{"dist/outbox-element.js", 14_000},
}

func reportSizes() error {
	for _, budget := range budgets {
		content, err := os.ReadFile(budget.path)
		if err != nil {
			return err
		}
		packed, err := compress(content)
		if err != nil {
			return err
		}
		zipped, err := gzipLen(content)
		if err != nil {
			return err
		}
		fmt.Printf("%-26s %7.1f KB brotli %7.1f KB gzip %7.1f KB plain\n",
			budget.path, float64(len(packed))/1000, float64(zipped)/1000, float64(len(content))/1000)
		if len(packed) > budget.most {
			return fmt.Errorf("%s is over its budget of %d bytes", budget.path, budget.most)
		}
	}
	return nil
}

// gzipLen uses the default level, as most servers do.
func gzipLen(content []byte) (int, error) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(content)
	err = errors.Join(err, w.Close())
	return zipped.Len(), err
}

// compress keeps its results, because the module takes brotli longer than it takes the compiler.
func compress(content []byte) ([]byte, error) {
	kept := filepath.Join(".tools", "brotli", fmt.Sprintf("%x", sha256.Sum256(content)))
	if packed, err := os.ReadFile(kept); err == nil {
		return packed, nil
	}
	var packed bytes.Buffer
	w := brotli.NewWriterLevel(&packed, brotli.BestCompression)
	if _, err := w.Write(content); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(kept), 0o755); err != nil {
		return nil, err
	}
	return packed.Bytes(), os.WriteFile(kept, packed.Bytes(), 0o644)
}
