name: Report

on:
  workflow_dispatch:
    inputs:
      data:
        description: Data
        type: choice
        options: [mnist, practice]
      preset:
        description: Preset
        type: choice
        options: [quick, thorough, best, classic, smoke]
      seed:
        description: Seed
        type: number
        default: 0
      parameter:
        description: One chapter parameter, as in cnn.epochs=8
        default: cnn.study=true

permissions:
  contents: read

jobs:
  report:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      # The inputs reach the command as quoted variables, so they stay text.
      - run: make run ARGS="$ARGUMENTS"
        env:
          ARGUMENTS: --data "$$DATA" --preset "$$PRESET" --seed "$$SEED" -p "$$PARAMETER" --out runs/report
          DATA: ${{ inputs.data }}
          PRESET: ${{ inputs.preset }}
          SEED: ${{ inputs.seed }}
          PARAMETER: ${{ inputs.parameter }}
      - uses: actions/upload-artifact@v7
        with:
          name: report
          path: runs/report
