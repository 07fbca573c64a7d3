# A first guess by brightness alone. Learn replaces it.
version: 1
inputs:
  grey:
    range: [0, 255]
    terms:
      dark: ramp(190, 110)
      light: ramp(110, 190)
outputs:
  class:
    terms: [background, object]
rules:
  - if grey is light then class is background
  - if grey is dark then class is object
detector:
  gives: classes
