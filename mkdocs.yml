site_name: geojax
site_description: Describe, classify and search 3D shapes
exclude_docs: |
  *.py
  __pycache__/
use_directory_urls: false # so that the built site also opens straight from the disk

theme:
  name: material
  font: false # system fonts, so that the site loads nothing from other hosts
  features: [navigation.tabs, navigation.sections, navigation.indexes, navigation.footer, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }

extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            docstring_section_style: list
            extensions: [docs/extension.py]
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

# With --strict, a broken link or a page that is missing from the navigation fails the build.
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/classify.md
      - tutorials/parts.md
      - tutorials/specimens.md
      - tutorials/morphometrics.md
      - tutorials/network.md
  - Guides:
      - Finding shapes:
          - guides/web-app.md
          - guides/search.md
          - guides/words-and-pictures.md
          - guides/duplicates.md
          - guides/diff.md
          - guides/cluster.md
      - Corresponding points:
          - guides/match.md
          - guides/landmarks.md
      - Learning from labels:
          - guides/collections.md
          - guides/datasets.md
          - guides/train.md
          - guides/explain.md
          - guides/label.md
          - guides/evaluate.md
          - guides/choose-a-method.md
          - guides/compare.md
          - guides/statistics.md
          - guides/regression.md
          - guides/segment.md
      - Using the results:
          - guides/descriptors.md
          - guides/reports.md
      - Programming:
          - guides/python.md
          - guides/ops.md
          - guides/own-methods.md
          - guides/mesh-networks.md
          - guides/networks.md
          - guides/scaling.md
  - Reference:
      - reference/installation.md
      - reference/commands.md
      - reference/file-formats.md
      - reference/label-files.md
      - reference/landmark-files.md
      - reference/repair.md
      - Methods:
          - reference/methods/index.md
          - reference/methods/fused.md
          - reference/methods/moments.md
          - reference/methods/diffusionnet.md
          - reference/methods/spectra.md
          - reference/methods/depth-images.md
          - reference/methods/baselines.md
          - reference/methods/words-and-pictures.md
          - reference/methods/surface-comparison.md
          - reference/methods/correspondence.md
      - reference/measures.md
      - reference/results.md
      - reference/accuracy.md
      - reference/speed.md
      - reference/stored-formats.md
      - reference/http-api.md
      - reference/glossary.md
      - reference/development.md
  - Python API:
      - reference/api/geojax.md
      - reference/api/results.md
      - reference/api/ops.md
      - reference/api/nn.md
      - reference/api/training.md
      - reference/api/learning.md
      - reference/api/testing.md
