project:
  output-dir: _docs

website:
  title: "mnist-nb"
  site-url: "/"
  description: "A short book on handwritten digit recognition that runs"
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
