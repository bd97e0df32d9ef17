project:
  type: website
  render: ["*.ipynb", "guide/", "api/"]

format:
  html:
    theme: [cosmo, styles.scss]
    toc: true
    format-links: false
    code-overflow: wrap
    grid:
      body-width: 950px

website:
  favicon: favicon.svg
  page-navigation: true
  search: true
  sidebar:
    style: docked
    collapse-level: 2

metadata-files: [nbdev.yml, sidebar.yml]
