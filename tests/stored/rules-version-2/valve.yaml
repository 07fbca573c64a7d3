version: 2
inputs:
  level:
    range: [0, 10]
    terms:
      low: ramp(4, 2)
      high: ramp(6, 8)
outputs:
  valve:
    range: [0, 100]
    defuzzifier: weighted_average
    default: 50
    hold: true
    terms:
      shut: 0
      open: 100
rules:
- if level is low then valve is open
- if level is high then valve is shut
