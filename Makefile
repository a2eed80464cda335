PYTHON ?= python3
INSTALL = -m pip install --quiet --constraint constraints.txt --editable
# The two stacks' tests run side by side, on a core each.
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(1)/bin/python -m pytest -q -p no:cacheprovider

.PHONY: demo test lint test-current test-imitation suites benchmarks

demo: .venv-imitation/installed
	.venv-imitation/bin/tt-obs run Pong --recipe imitation --out runs/demo-$$(date +%Y%m%d-%H%M%S)

test:
	$(MAKE) --jobs 2 test-current test-imitation lint

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-cache
	.venv/bin/mypy

test-current: .venv/installed
	$(call PYTEST,.venv) > .venv/tests.log; status=$$?; cat .venv/tests.log; exit $$status

test-imitation: .venv-imitation/installed
	$(call PYTEST,.venv-imitation)

# Adds the optional environments to the current stack, so that their tests run too.
suites: .venv/installed
	.venv/bin/python $(INSTALL) ".[dmc,procgen]" "gymnasium[box2d]"
	.venv/bin/python -m pip install --quiet --no-deps -r experiments/magical/requirements.txt

benchmarks: .venv/installed
	.venv/bin/python -m experiments.benchmarks

.venv/installed: EXTRAS = dev
.venv-imitation/installed: EXTRAS = dev,imitation
%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $*
	$*/bin/python $(INSTALL) ".[$(EXTRAS)]"
	$*/bin/python -m pip check
	touch $@
