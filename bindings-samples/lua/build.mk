# The LuaJIT binding needs no build: it reads torchffi.h when it is loaded.
TESTS += test-lua
LINTS += lint-lua
.PHONY: test-lua lint-lua

test-lua: runtime debian
	$(ACTIVATE) luajit bindings-samples/lua/tests/cases.lua tests/cases.json
	$(ACTIVATE) luajit bindings-samples/lua/tests/binding.lua

lint-lua:
	scripts/debian lua-check
	luacheck --quiet --std luajit --max-line-length 100 bindings-samples/lua
