# Every target sets up what it needs in .venv.
PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
READY := $(VENV)/.ready

NOTEBOOK ?= train
SCALE ?= smoke
DATASET ?= toy
CROP ?=
SHARD ?= 1/1
SEEDS ?=
BACKBONE ?=
VARIANTS ?=
OUT ?= runs/reproduce

.PHONY: serve demo lab test lint export outputs docs reproduce lessons bench bench-scaling

demo: $(READY)  ## Train on the toy birds and write explanation pictures
	opal train toy --out runs/demo
	opal evaluate runs/demo toy
	opal explain runs/demo "$${OPAL_DATA:-data}/toy_birds/images" --out runs/demo-explained

$(READY): settings.ini setup.py pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable ".[dev]"
	touch $@

lab: $(READY)  ## Open the notebooks
	jupyter lab nbs/index.ipynb

test: lint  ## Lint, then the tests and every notebook
	OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist worksteal --durations 8 -ra

lint: $(READY)
	ruff check .
	ruff format --check --quiet .
	ruff check --isolated --select F opal
	mypy opal

export: $(READY)  ## After editing a notebook: format it and regenerate opal/
	ruff check --fix --quiet .
	ruff format --quiet .
	nbdev-clean
	find opal -name '*.py' ! -name __init__.py -delete
	nbdev-export
	python tools/write_reference.py
	python tools/add_colab_cells.py
	nbdev-clean

outputs: $(READY)  ## Refresh the outputs that are committed with the notebooks: all, or ONLY="paths"
	python tools/refresh_outputs.py $(ONLY)
	nbdev-clean

docs: $(READY)  ## README.md and the site in _docs/; needs quarto
	nbdev-docs
	nbdev-readme
	perl -pi -e 's{\]\((?:\./)?((?:course|manual)/\w+)\.(?:html|ipynb)\)}{](nbs/$$1.ipynb)}g' README.md

serve: $(READY)  ## Show the built site at http://localhost:8000
	python -m http.server --bind 127.0.0.1 --directory _docs

reproduce: $(READY)  ## One table: make reproduce NOTEBOOK=ablation SCALE=paper DATASET=cub CROP=True
	mkdir -p "$(OUT)"
	papermill nbs/reproduce/$(NOTEBOOK).ipynb "$(OUT)/$(NOTEBOOK).ipynb" --log-output \
		-p scale $(SCALE) -r dataset "$(DATASET)" $(if $(CROP),-p crop $(CROP)) -r shard $(SHARD) -r out "$(OUT)" \
		$(if $(SEEDS),-p seeds $(SEEDS)) $(if $(BACKBONE),-r backbone "$(BACKBONE)") $(if $(VARIANTS),-r variants "$(VARIANTS)")

lessons: $(READY)  ## The lessons that train or measure, on other data: make lessons DATASET=cub
	mkdir -p "$(OUT)"
	for lesson in $$(grep -l '"parameters"' nbs/course/*.ipynb); do \
		papermill $$lesson "$(OUT)/$$(basename $$lesson)" -r dataset "$(DATASET)" || exit 1; done

bench: $(READY)  ## Speed and memory against a plain baseline
	python benchmarks/baseline.py "$(DATASET)"

bench-scaling: $(READY)  ## The whole pipeline on four kinds of data; SIZE=112 shortens it
	python benchmarks/scaling.py $(SIZE)
