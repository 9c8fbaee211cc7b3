# Needs only git, make and some Python 3. uv brings Python 3.14 and the dependencies; pymodels brings Stan.
UV := $(or $(shell command -v uv),.tools/bin/uv)

.PHONY: demo quick test lint wheel

demo: $(UV)
	$(UV) run --no-dev pymodels demo

quick: $(UV)
	$(UV) run pytest -m quick

test: $(UV)
	$(UV) run pytest -n auto --dist worksteal

lint: $(UV)
	$(UV) run ruff check .
	$(UV) run ruff format --check .
	$(UV) run mypy
	$(UV) run lint-imports

wheel: $(UV)
	$(UV) build --wheel

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
