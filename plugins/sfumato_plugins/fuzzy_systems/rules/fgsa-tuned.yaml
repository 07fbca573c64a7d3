# The decay of gravity that did best on sphere, Rosenbrock and Rastrigin: fast at first, and then steady.
version: 1
name: fgsa-tuned
inputs:
  progress:
    range: [0, 1]
    terms:
      early: triangle(-0.5, 0, 0.5)
      midway: triangle(0, 0.5, 1)
      late: triangle(0.5, 1, 1.5)
outputs:
  alpha:
    range: [0, 50]
    terms:
      steady: triangle(14, 16, 18)
      fast: triangle(38, 40, 42)
rules:
  - if progress is early then alpha is fast
  - if progress is midway then alpha is steady
  - if progress is late then alpha is steady
