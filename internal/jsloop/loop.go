//go:build js && wasm

// Package jsloop brings JavaScript's events into Go one at a time.
package jsloop

import (
	"errors"
	"sync"
	"syscall/js"
)

var (
	// The collector can switch goroutines at any allocation, so even here it takes a lock.
	lock sync.Mutex
	step = func(input func()) { input() }
)

// Through makes every later Run go through the engine's Step.
func Through(engineStep func(func())) { step = engineStep }

// Run runs an input. It must not be called from within one.
func Run(input func()) {
	lock.Lock()
	defer lock.Unlock()
	step(input)
}

// Await runs done when a promise settles.
func Await(promise js.Value, done func(js.Value, error)) {
	var resolved, rejected js.Func
	settle := func(value js.Value, err error) any {
		resolved.Release()
		rejected.Release()
		Run(func() { done(value, err) })
		return nil
	}
	resolved = js.FuncOf(func(_ js.Value, args []js.Value) any { return settle(args[0], nil) })
	rejected = js.FuncOf(func(_ js.Value, args []js.Value) any { return settle(js.Undefined(), Error(args[0])) })
	promise.Call("then", resolved, rejected)
}

// Error is whatever JavaScript threw, as text.
func Error(thrown js.Value) error {
	return errors.New(js.Global().Call("String", thrown).String())
}
