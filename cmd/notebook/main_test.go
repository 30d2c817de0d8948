package main

import (
	"net"
	"strings"
	"testing"
)

func TestListensOnLoopbackWhenNoHostIsGiven(t *testing.T) {
	listener, err := listen(":0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		t.Errorf("listening on %s", listener.Addr())
	}
	if _, err := listen(listener.Addr().String()); err == nil || !strings.Contains(err.Error(), "-addr") {
		t.Errorf("a port in use gave %v", err)
	}
}

func TestRefusesOtherAddresses(t *testing.T) {
	for address, want := range map[string]string{"notes.invalid:0": "not on loopback", "8080": "must look like"} {
		if _, err := listen(address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", address, err)
		}
	}
}
