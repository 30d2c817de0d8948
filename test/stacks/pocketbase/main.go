// Command pocketbase is the real PocketBase server, without the plugins of its prebuilt executable.
package main

import (
	"log"

	"github.com/pocketbase/pocketbase"
)

func main() {
	if err := pocketbase.New().Start(); err != nil {
		log.Fatal(err)
	}
}
