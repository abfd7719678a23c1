site_name: gravity-env
site_dir: build/site
use_directory_urls: false  # so that it can be read from the disk, with no server

nav:
  - Start: index.md
  - Guides:
      - guide-training.md
      - guide-benchmarking.md
      - guide-judging.md
      - glossary.md
  - Games:
      - gaining-gravity.md
      - gravity-delta.md
      - playing.md
      - bots.md
      - agents.md
  - Research:
      - environments.md
      - bridges.md
      - text.md
      - search.md
      - training.md
      - levels.md
      - evaluation.md
      - exams.md
      - exploiting.md
      - benchmarks.md
      - ablations.md
      - solver.md
  - Extending:
      - own-code.md
      - own-game.md
      - architecture.md
  - measurements.md
  - reference.md
not_in_nav: /source/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from elsewhere, and Pygments does the same
  navigation_depth: 3
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

hooks: [tools/site_pages.py, tools/site_reference.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., training]
          options:
            extensions: [tools/site_docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            line_length: 80
            separate_signature: true
            show_attribute_values: false
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
            show_if_no_docstring: true
            show_labels: false
            signature_crossrefs: true
