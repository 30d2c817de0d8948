//go:build js && wasm

// Package jsloop brings JavaScript's events into Go one at a time.
package jsloop

import (
	"errors"
	"syscall/js"
)

var (
	inputs  []func()
	running bool
	step    = func(input func()) { input() }
)

// Through makes every later input go through the engine's Step.
func Through(engineStep func(func())) { step = engineStep }

// Run runs an input, after those before it. An input must not block.
func Run(input func()) {
	if inputs = append(inputs, input); running {
		return
	}
	running = true
	for i := 0; i < len(inputs); i++ {
		step(inputs[i])
		inputs[i] = nil
	}
	inputs, running = inputs[:0], false
}

// Await runs done when a promise settles.
func Await(promise js.Value, done func(js.Value, error)) {
	var resolved, rejected js.Func
	settle := func(value js.Value, err error) {
		resolved.Release()
		rejected.Release()
		Run(func() { done(value, err) })
	}
	resolved = js.FuncOf(func(_ js.Value, args []js.Value) any {
		settle(args[0], nil)
		return nil
	})
	rejected = js.FuncOf(func(_ js.Value, args []js.Value) any {
		settle(js.Undefined(), Error(args[0]))
		return nil
	})
	promise.Call("then", resolved, rejected)
}

// Error is whatever JavaScript threw, as text.
func Error(thrown js.Value) error {
	return errors.New(js.Global().Call("String", thrown).String())
}
