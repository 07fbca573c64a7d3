# Grades the objects of scikit-image's coins by their area, in pixels.
version: 1
inputs:
  area:
    terms:
      small: ramp(1500, 1200)
      middling: trapezoid(1200, 1500, 1900, 2300)
      large: ramp(1900, 2300)
outputs:
  coin:
    terms: [small, medium, large]
rules:
  - if area is small then coin is small
  - if area is middling then coin is medium
  - if area is large then coin is large
