site_name: dynspec
site_description: From one readable spec to a fitted model of biological dynamics
use_directory_urls: false  # so that site/index.html opens without a server
hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  __pycache__/
watch: [README.md]
extra_css: [style.css]

theme:
  name: material
  font: false
  palette: {primary: teal, accent: teal}
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors of GitHub

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - Which method?: guide.md
      - From pyPESTO, pyABC, PySINDy: coming-from.md
  - Models and data:
      - spec.md
      - tables.md
      - stochastic.md
      - fields.md
      - movies.md
      - networks.md
      - simulators.md
      - reference.md
      - limits.md
  - Tasks:
      - simulate.md
      - fit.md
      - profile.md
      - sample.md
      - predict.md
      - select.md
      - abc.md
      - discover.md
      - cells.md
      - cell-chain.md
      - kramers-moyal.md
      - waves.md
      - learn-network.md
  - Running:
      - commands.md
      - python.md
      - runs.md
      - clusters.md
      - engines.md
      - hierarchical.md
      - amici.md
  - Other formats:
      - sbml.md
      - petab.md
      - export.md
  - The project:
      - benchmarks.md
      - architecture.md
      - new-task.md
      - CHANGELOG.md
