# Runs only where the repository variable GPU_RUNNER names a runner's label. No pull request can start it.
# GPU_STORE names a folder on the runner that outlives a job. Data and runs are kept there, so sweeps resume.
name: Reproduce on a GPU
on:
  workflow_dispatch:
    inputs:
      scale:
        type: choice
        options: [paper, cpu, smoke]
        default: paper
  schedule:
    - cron: "0 2 1 * *"
permissions:
  contents: read
concurrency: gpu
env:
  STORE: ${{ vars.GPU_STORE || '../opal-store' }}
jobs:
  lessons:
    if: vars.GPU_RUNNER != ''
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 1440
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make gpu-check
      - run: make test
      - run: OPAL_DATA="$STORE/data" make lessons DATASET=cub OUT=runs/lessons
      - run: OPAL_DATA="$STORE/data" make bench DATASET=cub
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: lessons
          path: runs/lessons/*.ipynb
  tables:
    needs: lessons # one job at a time, since a job that waits 24 hours for a runner is cancelled
    if: ${{ !cancelled() && vars.GPU_RUNNER != '' }}
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 7200
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix:
        dataset: [cub, cars, pets, dogs, flowers] # cars and dogs must be put in $STORE/data by hand
    env:
      DATASET: ${{ matrix.dataset }}
      SCALE: ${{ inputs.scale || 'paper' }}
      CROP: ${{ (matrix.dataset == 'cub' || matrix.dataset == 'cars') && 'True' || 'False' }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: |
          notebooks="train comparison backbones cost ablation slots collapse explanations"
          if [ "$DATASET" = cub ]; then notebooks="$notebooks quality"; fi
          for notebook in $notebooks; do
            OPAL_DATA="$STORE/data" make reproduce NOTEBOOK="$notebook" OUT="$STORE/$DATASET"
          done
      - if: always()
        run: mkdir -p runs/tables && cp "$STORE/$DATASET"/*.{ipynb,csv} runs/tables
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: tables-${{ matrix.dataset }}
          path: runs/tables
  summary:
    needs: tables
    if: ${{ !cancelled() && vars.GPU_RUNNER != '' }}
    runs-on: ${{ vars.GPU_RUNNER }}
    env:
      SCALE: ${{ inputs.scale || 'paper' }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make reproduce NOTEBOOK=summary OUT="$STORE" && mkdir -p runs && cp "$STORE"/summary* runs
      - uses: actions/upload-artifact@v7
        with:
          name: summary
          path: runs/summary*
