# Each input is the pixel feature of its name. Hue goes round, so red can lie across 0.
version: 1
inputs:
  hue:
    range: [0, 360]
    terms:
      red: trapezoid(310, 340, 10, 20)
      orange: trapezoid(10, 20, 45, 80)
  saturation:
    range: [0, 1]
    terms:
      dull: ramp(0.6, 0.3)
      vivid: ramp(0.3, 0.6)
outputs:
  colour:
    terms: [pale, wood, cup]
rules:
  - if hue is red and saturation is vivid then colour is cup
  - if hue is orange and saturation is vivid then colour is wood
  - if saturation is dull then colour is pale
detector:
  gives: classes
