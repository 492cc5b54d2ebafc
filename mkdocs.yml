site_name: river-cshift
site_description: Keep a river classifier accurate and fair as data drifts.

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warnings: false}
            docstring_section_style: list
            separate_signature: true
            line_length: 60
            merge_init_into_class: true
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            filters: ["!^_"]

markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: {base_path: [docs, .], check_paths: true}

validation:
  omitted_files: warn
  anchors: warn

hooks: [docs/hooks.py]
extra_css: [style.css]

exclude_docs: |
  results/tables/
  hooks.py
  __pycache__/

nav:
  - Home: index.md
  - tutorial.md
  - A model in a stream:
      - how-to/wrap-a-model.md
      - how-to/label-budget.md
      - how-to/late-labels.md
      - how-to/fairness-limit.md
  - A fitted model or a log:
      - how-to/approve-a-repair.md
      - how-to/monitor-only.md
      - how-to/audit-a-log.md
      - how-to/monthly-job.md
      - how-to/batch.md
  - Report and operate:
      - how-to/read-the-report.md
      - how-to/deploy.md
      - how-to/benchmark.md
  - Understand:
      - how-it-works.md
      - choosing.md
      - differences.md
      - limits.md
  - Results:
      - results/data.md
      - results/loop.md
      - results/lender.md
      - results/verdicts.md
      - results/repair.md
      - results/detection.md
      - results/speed.md
      - results/papers.md
  - Reference:
      - API:
          - Overview: api.md
          - api/classifier.md
          - api/active.md
          - api/detector.md
          - api/audit.md
          - api/settings.md
          - api/report.md
          - api/alarms.md
          - api/periods.md
          - api/events.md
          - api/plot.md
          - api/batch.md
          - api/metrics.md
          - api/error-metrics.md
          - api/evaluate.md
          - api/datasets.md
          - api/drifts.md
          - api/shifts.md
          - api/ops.md
          - api/cluster.md
      - cli.md
      - metrics.md
      - datasets.md
      - architecture.md
      - changelog.md
