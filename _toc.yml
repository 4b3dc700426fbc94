# The book's pages, in order. `chapters/STUDY` stands for one page per folder in data/STUDY/.
# Add Markdown pages and notebooks of your own under any `chapters`, as in any Jupyter Book.
format: jb-book
root: chapters/openings/index
parts:
  - caption: Four studies
    chapters:
      - file: chapters/openings/sparse-attention
        sections:
          - file: chapters/sparse-attention
      - file: chapters/openings/parameter-reuse
        sections:
          - file: chapters/parameter-reuse
      - file: chapters/openings/linear-attention
        sections:
          - file: chapters/linear-attention
      - file: chapters/openings/anchoring
        sections:
          - file: chapters/anchoring
  - caption: Everyday comparisons
    chapters:
      - file: chapters/openings/ablation
        sections:
          - file: chapters/ablation
      - file: chapters/openings/benchmarks
        sections:
          - file: chapters/benchmarks
      - file: chapters/openings/scaling-law
        sections:
          - file: chapters/scaling-law
  - caption: Notes and sources
    chapters:
      - file: chapters/openings/claims
      - file: chapters/memo
      - file: chapters/references
