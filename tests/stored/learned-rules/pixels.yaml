version: 1
inputs:
  grey:
    range: [0, 255]
    terms:
      low: ramp(73, 45)
      medium: trapezoid(45, 73, 144, 203)
      high: ramp(144, 203)
outputs:
  class:
    terms: [ground, leaf, fruit]
    aggregation: sum
conjunction: product
rules:
- if grey is low then class is ground
- if grey is medium then class is leaf with 0.5
- if grey is high then class is fruit
- if grey is any then class is ground with 0.001
detector:
  adapt: false
  gives: classes
  masks: ground=0,leaf=70,fruit=200
