# Every target sets up what it needs in .venv, through tasks.py, which also works where there is no make.
PYTHON ?= python3
RUN := $(PYTHON) tasks.py run

NOTEBOOK ?= train
SCALE ?= smoke
DATASET ?= toy
CROP ?=
SHARD ?= 1/1
SEEDS ?=
BACKBONE ?=
VARIANTS ?=
OUT ?= runs/reproduce

.PHONY: demo lab test lint float32 seeds colab export outputs docs serve reproduce lessons bench bench-scaling gpu-check

demo lab test lint float32 seeds colab export:
	$(PYTHON) tasks.py $@

outputs:  ## All, or ONLY="paths"
	$(PYTHON) tasks.py outputs $(ONLY)

docs:  ## README.md and the site in _docs/; needs quarto
	$(RUN) nbdev-docs
	$(RUN) nbdev-readme
	perl -pi -e 's{\]\((?:\./)?((?:course|manual|library)/\w+)\.(?:html|ipynb)\)}{](nbs/$$1.ipynb)}g' README.md

serve:  ## Show the built site at http://localhost:8000
	$(PYTHON) -m http.server --bind 127.0.0.1 --directory _docs

reproduce:  ## One table: make reproduce NOTEBOOK=ablation SCALE=paper DATASET=cub CROP=True
	mkdir -p "$(OUT)"
	$(RUN) papermill nbs/reproduce/$(NOTEBOOK).ipynb "$(OUT)/$(NOTEBOOK).ipynb" --log-output \
		-p scale $(SCALE) -r dataset "$(DATASET)" $(if $(CROP),-p crop $(CROP)) -r shard $(SHARD) -r out "$(OUT)" \
		$(if $(SEEDS),-p seeds $(SEEDS)) $(if $(BACKBONE),-r backbone "$(BACKBONE)") $(if $(VARIANTS),-r variants "$(VARIANTS)")

lessons:  ## The lessons that train or measure, on other data: make lessons DATASET=cub
	mkdir -p "$(OUT)"
	for lesson in $$(grep -l '"dataset = ' nbs/course/*.ipynb); do \
		$(RUN) papermill $$lesson "$(OUT)/$$(basename $$lesson)" -r dataset "$(DATASET)" || exit 1; done

bench:  ## Speed and memory against a plain baseline
	$(RUN) python benchmarks/baseline.py "$(DATASET)"

bench-scaling:  ## The whole pipeline on four kinds of data; SIZE=112 shortens it
	$(RUN) python benchmarks/scaling.py $(SIZE)

gpu-check:  ## On a GPU, with no network: every recipe against the CPU, and the speed of training
	$(RUN) python benchmarks/gpu_check.py
