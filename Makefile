.PHONY: run build quick pack test test-go test-wasm test-browser test-engines test-stacks lint bench bench-stacks soak fuzz clean

WASM = GOOS=js GOARCH=wasm
GOLANGCI_LINT_VERSION = 2.12.2
NODE_TEST = node --test --test-reporter=spec --test-concurrency=2
WEBKIT_TESTS = test/worker/index.js test/worker/story.test.js test/apps/notebook-use.test.js $(wildcard $(patsubst %,test/%/*.test.js,client element soak uploads))
FIREFOX_TESTS = test/worker/firefox.test.js
SHORT_TESTS = test/worker/unchanged-app.js
in-webkit = if scripts/find-browser webkit >/dev/null; then BROWSER=webkit $(NODE_TEST) $(1); \
	else echo "The tests in WebKit were skipped."; fi

## Needs only Go.

run: quick
	go run ./cmd/notebook -open

build:
	go run ./cmd/build

quick:
	go run ./cmd/build -quick

## Needs Node.js too, and fetches the rest.

pack: node_modules
	scripts/pack

test: test-go test-wasm test-browser

test-go:
	go test -vet=off ./... # `make lint` vets

# wasmbrowsertest finds its browser by name on PATH, and fails if the environment is large.
test-wasm: browsers
	env -i HOME="$$HOME" PATH="$(CURDIR)/.tools/bin:$$PATH" $$(go env | grep -E '^GO(CACHE|MODCACHE|FLAGS|TOOLCHAIN)=' | tr -d "'") \
		$(WASM) go test -exec "$$(go tool -n wasmbrowsertest)" ./internal/browser/idbstore

test-browser: quick browsers node_modules
	BROWSER=chromium $(NODE_TEST) $(filter-out $(FIREFOX_TESTS),$(wildcard test/*/*.test.js))
	BROWSER=firefox $(NODE_TEST) $(SHORT_TESTS)
	$(call in-webkit,$(SHORT_TESTS))

test-engines: quick browsers node_modules
	$(NODE_TEST) $(FIREFOX_TESTS)
	$(call in-webkit,$(WEBKIT_TESTS))

test-stacks: quick browsers node_modules stacks
	$(NODE_TEST) test/stacks/*.story.js

.PHONY: lint-source lint-compat
lint: lint-source lint-compat

lint-source: node_modules .tools/bin/golangci-lint
	.tools/bin/golangci-lint run
	$(WASM) .tools/bin/golangci-lint run ./wasm/... ./internal/browser/...
	npx biome ci --colors=off --error-on-warnings
	for config in $$(git ls-files '*/tsconfig.json' ':!examples'); do npx tsc -p $$config || exit; done

# It reads dist/. Beside `make build` it waits for that, since two builds at once would overwrite each other.
lint-compat: node_modules $(or $(filter build,$(MAKECMDGOALS)),quick)
	node --test scripts/compat/check.test.js
	node scripts/compat/check.js dist/outbox-*.js $$(git ls-files 'web/*.css' 'web/notebook/*.js')

bench: build browsers node_modules
	node bench/run.js $(ROWS)

bench-stacks: build browsers node_modules stacks
	node bench/stacks/run.js $(ROWS)

soak: quick browsers node_modules
	go test ./internal/testworld/sim -run 'TestSeeds|TestHerd|TestPrice' -v -timeout 2h -seeds 100000
	go test ./internal/testworld/simreads -run TestSeeds -v -timeout 2h -seeds 20000
	node test/soak/run.js
	SOAK=1 $(NODE_TEST) test/worker/limits.js test/element/rows.js

fuzz:
	scripts/fuzz

clean:
	rm -rf dist .tools node_modules test/stacks/node_modules

.PHONY: browsers
browsers:
	scripts/install-browsers
	mkdir -p .tools/bin
	ln -sf "$$(scripts/find-browser chromium)" .tools/bin/headless_shell

# After the browsers, since only one process at a time can install Debian's packages.
.PHONY: stacks
stacks: browsers test/stacks/node_modules
	for install in test/stacks/*/install; do $$install || exit; done

node_modules: package-lock.json
	npm ci --ignore-scripts
	touch $@

test/stacks/node_modules: test/stacks/package-lock.json
	cd test/stacks && npm ci --ignore-scripts
	touch $@

# conda-forge's build takes seconds to fetch, and compiling it takes minutes.
.tools/bin/golangci-lint:
	mkdir -p .tools/bin
	if command -v micromamba >/dev/null && micromamba create -y -q -p $(CURDIR)/.tools/conda -c conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION); \
	then ln -sf $(CURDIR)/.tools/conda/bin/golangci-lint $@; \
	else GOBIN=$(CURDIR)/.tools/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); fi
