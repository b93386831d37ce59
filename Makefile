PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
EXTRAS ?= dev
LOWER_BOUNDS = $(subst >=,==,$(shell $(PYTHON) -c "import tomllib; \
	print(*(each.split(',')[0] for each in tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies']))"))
# No extra can hold these two: pnnx would bring in torch, and OpenCV 4 would replace OpenCV 5.
INSTALL_ALONE = $(BIN)/python -m pip install --quiet --no-deps
OPENCV4 = opencv-python-headless>=4.10,<5

.PHONY: demo test test-quick test-long test-oldest mutate lint bench clean

demo: $(VENV)/.has-product
	mkdir -p build
	$(BIN)/onnxfold fixtures/mask_rcnn.onnx build/mask_rcnn.onnx --input-shape image:3,120,160

test: $(VENV)/.has-$(EXTRAS)
	$(BIN)/python -m pytest -q -n auto $(ARGS)

test-quick: $(VENV)/.has-$(EXTRAS)
	$(BIN)/python -m pytest -q -n auto -m "not slow" $(ARGS)

test-long: $(VENV)/.has-$(EXTRAS)
	HYPOTHESIS_PROFILE=long $(BIN)/python -m pytest -q -n auto tests/properties

# The suite again, in an environment of its own, with every dependency at its lower bound.
# tests/old_versions.py lists the tests that stay out, and why.
test-oldest:
	$(MAKE) test VENV=$(VENV)-oldest EXTRAS=test PINS="$(LOWER_BOUNDS)"

mutate: $(VENV)/.has-$(EXTRAS)
	$(BIN)/python -m tools.mutate $(ARGS)

lint: $(VENV)/.has-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.has-bench,consumers
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) $(VENV)-oldest build dist

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-product: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]" $(PINS)
	$(if $(findstring consumers,$*),$(INSTALL_ALONE) pnnx)
	$(if $(findstring consumers,$*),$(INSTALL_ALONE) --upgrade --target $(VENV)/opencv4 "$(OPENCV4)")
	touch $@
