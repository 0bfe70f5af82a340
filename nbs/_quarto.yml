project:
  type: website
  output-dir: _docs

format:
  html:
    theme: cosmo
    css: styles.css
    toc: true
    html-math-method: mathml
    code-overflow: wrap
    lightbox: true
    filters: [source.lua]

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
      - section: The short path
        contents:
          - course/01_first_look.ipynb
          - course/02_anchors.ipynb
          - course/03_head.ipynb
          - course/04_features.ipynb
          - course/05_training.ipynb
      - section: A usable classifier
        contents:
          - course/06_baselines.ipynb
          - course/07_neck.ipynb
          - course/08_explanations.ipynb
          - course/09_confidence.ipynb
      - section: Measures
        contents:
          - course/10_classification.ipynb
          - course/11_collapse.ipynb
          - course/12_part_quality.ipynb
          - course/13_faithfulness.ipynb
          - course/14_misalignment.ipynb
      - section: A better start
        contents:
          - course/15_part_start.ipynb
      - section: Rivals
        contents:
          - course/16_protopnet.ipynb
          - course/17_protopool.ipynb
          - course/18_pipnet.ipynb
          - course/19_tesnet.ipynb
          - course/20_lucidppn.ipynb
      - section: True explanations
        contents:
          - course/21_second_look.ipynb
          - course/22_where_to_look.ipynb
          - course/23_choosing.ipynb
          - course/24_auditing.ipynb
      - section: The reproduction
        contents:
          - course/25_reproduction.ipynb
      - section: Manual
        contents: manual/*
      - section: Reproduce
        contents: reproduce/*
      - section: Library
        contents: library/**
