site_name: mixwell
site_dir: build/site
use_directory_urls: false  # so that the pages also open as files
strict: true

theme:
  name: material
  font: false  # The theme would fetch its fonts from Google.
  features: [content.code.copy, navigation.footer, navigation.top]

hooks: [tools/site/pages.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            extensions: [tools/site/docstrings.py]
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub does

validation:
  anchors: warn

# The hook adds the reference's pages, and lists under "More" any page that is left out here.
nav:
  - Home: index.md
  - Trees:
      - trees.md
      - command-line.md
      - columns.md
      - weights.md
      - outcomes.md
      - survival.md
      - groups.md
      - causal.md
      - amounts.md
      - dates.md
      - interpretation.md
      - checks.md
      - report.md
      - explanations.md
      - prior.md
      - own-sampler.md
  - Worked studies:
      - studies/prediction.md
      - studies/schools.md
      - studies/observational.md
      - studies/survival.md
  - In practice:
      - verdict.md
      - long-runs.md
      - coming-from.md
  - Chains and samplers:
      - chains.md
      - dyadic.md
      - samplers.md
      - couplings.md
      - stein.md
  - Applications:
      - cipher.md
      - discs.md
      - problems.md
  - Background:
      - talks.md
      - benchmarks.md
      - model-file.md
      - architecture.md
      - changelog.md
