website:
  sidebar:
    contents:
      - section: The book
        contents:
          - auto: "0*.ipynb"
          - guide/handwriting.ipynb
      - section: The manual
        contents:
          - guide/first-run.md
          - guide/kaggle.md
          - guide/editing.md
          - guide/commands.md
          - guide/parameters.ipynb
          - guide/forms.ipynb
          - guide/reading.md
          - guide/finetuning.md
          - guide/formats.md
          - guide/deployment.md
          - guide/papermill.md
          - guide/sweeps.md
          - guide/results.ipynb
          - guide/model-card.ipynb
          - guide/architecture.md
      - section: API reference
        contents:
          - section: Imaging
            contents: api/imaging/*.ipynb
          - section: Data
            contents: api/data/*.ipynb
          - section: Models
            contents: api/models/*.ipynb
          - section: Runs
            contents: api/runs/*.ipynb
          - section: Sweeps
            contents: api/sweeps/*.ipynb
          - section: Kaggle
            contents: api/kaggle/*.ipynb
          - section: Handwriting
            contents: api/handwriting/*.ipynb
          - section: Forms
            contents: api/forms/*.ipynb
          - section: The command
            contents: api/cli/*.ipynb
          - section: Shared
            contents: api/*.ipynb
