# The terms slope over the whole range, so only the strongest edge reaches 1. The weight lifts faint edges.
version: 1
name: fuzzy-graded
inputs:
  dx: &gradient
    range: [0, 1]
    terms:
      low: ramp(1, 0)
      high: ramp(0, 1)
  dy: *gradient
outputs:
  edges:
    range: [0, 1]
    terms:
      background: 0
      edge: 1
rules:
  - if dx is high or dy is high then edges is edge
  - if dx is low and dy is low then edges is background with 0.5
detector:
  features: [prewitt_x, prewitt_y]
  adapt: true
