//go:build js && wasm

// Package jsloop brings JavaScript's events into Go one at a time.
package jsloop

import (
	"errors"
	"syscall/js"
)

var (
	// Each event gets a new goroutine, whose stack would have to grow again. So one goroutine runs them
	// all, before Go gives the thread back to JavaScript.
	inputs = make(chan func(), 256)
	step   = func(input func()) { input() }
)

func init() {
	go func() {
		for input := range inputs {
			step(input)
		}
	}()
}

// Through makes every later input go through the engine's Step.
func Through(engineStep func(func())) { step = engineStep }

// Run runs an input, after those before it.
func Run(input func()) { inputs <- input }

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
