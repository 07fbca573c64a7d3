# Each input is a measure of an object, in pixels.
version: 1
inputs:
  area:
    range: [500, 3500]
    terms:
      small: ramp(1600, 1200)
      medium: triangle(1200, 1700, 2400)
      large: ramp(1900, 2500)
  eccentricity:
    range: [0, 1]
    terms:
      round: ramp(0.7, 0.4)
      oval: ramp(0.4, 0.7)
outputs:
  coin:
    terms: [small, medium, large, bent]
rules:
  - if area is small and eccentricity is round then coin is small
  - if area is medium and eccentricity is round then coin is medium
  - if area is large and eccentricity is round then coin is large
  - if eccentricity is oval then coin is bent
