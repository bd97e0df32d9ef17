repos:
  - repo: local
    hooks:
      - id: export
        name: Format, clean and export the notebooks
        entry: make export
        language: system
        pass_filenames: false
        files: \.(ipynb|py)$
