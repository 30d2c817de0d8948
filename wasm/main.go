//go:build js && wasm

// Command wasm is outbox.wasm: the engine, wired to IndexedDB and to the glue that starts it.
package main

import (
	"syscall/js"

	"github.com/wasm-outbox/wasm-outbox/internal/browser/bridge"
	"github.com/wasm-outbox/wasm-outbox/internal/browser/idbstore"
	"github.com/wasm-outbox/wasm-outbox/internal/browser/jsloop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/syncer"
)

func main() {
	glue := js.Global().Get("wasmOutboxGlue")
	appConfig, err := config.Parse(glue.Get("config").String())
	if err != nil {
		glue.Call("failed", "engine-failed", "The outbox's config is wrong: "+err.Error())
		return
	}
	store := idbstore.New(glue.Get("database").String(), func(raw js.Value) { glue.Call("opened", raw) })
	host := bridge.NewHost(glue)
	engine := syncer.New(appConfig, host, store)

	jsloop.Through(engine.Step)
	jsloop.Run(func() {
		engine.Start(func(err error) {
			if err != nil {
				glue.Call("failed", "storage-failed", "The outbox's storage failed: "+err.Error())
			} else {
				glue.Call("ready", inputs(engine, host))
			}
		})
	})
	select {}
}

// inputs are what the glue may call, as Inputs in web/worker/bridge.ts.
func inputs(engine *syncer.Engine, host *bridge.Host) map[string]any {
	input := func(run func(args []js.Value)) js.Func {
		return js.FuncOf(func(_ js.Value, args []js.Value) any {
			jsloop.Run(func() { run(args) })
			return nil
		})
	}
	return map[string]any{
		"write":   input(func(args []js.Value) { engine.Catch(bridge.Incoming(args[0], args[1].String(), args[2])) }),
		"read":    input(func(args []js.Value) { engine.Read(bridge.Read(args[0], args[1].String())) }),
		"answer":  input(func(args []js.Value) { host.Answer(args[0].Int(), args[1].String(), args[2], args[3]) }),
		"message": input(func(args []js.Value) { engine.Handle(bridge.Message(args[0], args[1].String())) }),
		"alarm":   input(func([]js.Value) { engine.Alarm() }),
		"sync": input(func(args []js.Value) {
			call := args[0]
			engine.Sync(call.Get("lastChance").Bool(), func(workRemains bool) { call.Call("end", workRemains) })
		}),
	}
}
