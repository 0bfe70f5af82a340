project:
  type: website
  output-dir: _docs

format:
  html:
    theme: cosmo
    toc: true
    html-math-method: mathml
    code-overflow: wrap

website:
  title: opal
  description: Part-prototype image classifiers that show their reasons
  page-navigation: true
  search: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - text: Start here
        href: index.ipynb
      - section: Course
        contents: course/*
      - section: Manual
        contents: manual/*
      - section: Reproduce
        contents: reproduce/*
      - section: Library
        contents: library/*
