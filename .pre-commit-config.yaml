# The hooks run the pinned tools in .venv, so they agree with CI. Install them with: pre-commit install
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: make lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
