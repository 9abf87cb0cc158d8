site_name: dq_hb
use_directory_urls: false # so that the site also works from a folder
theme:
  font: false # or each reader's browser would call Google
  features: [content.code.copy, navigation.sections]

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - installing.md
  - Edits in your pipeline:
      - edits.md
      - adaptive-hb.md
      - suites.md
      - pandera.md
      - great-expectations.md
      - dagster.md
      - warehouse.md
      - Plugins: plugins.md
      - scaling.md
  - Running a survey:
      - surveys.md
      - files.md
      - databases.md
      - deliveries.md
      - review.md
      - totals.md
      - reports.md
      - review-sheet.md
      - explorer.md
      - tuning.md
      - team.md
  - EUREDIT's methods:
      - rules.md
      - detectors.md
      - imputation.md
      - evaluation.md
      - choosing.md
  - API reference:
      - api/edits.md
      - api/results.md
      - api/hosts.md
      - api/surveys.md
      - api/detectors.md
      - api/imputation.md
      - api/evaluation.md
      - api/plugins.md
      - api/errors.md
  - The project:
      - accuracy.md
      - performance.md
      - architecture.md

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/api/parameters.py]
            filters: ["!^_", "!^model_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
