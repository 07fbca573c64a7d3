version: 1
inputs:
  mass (g):
    range: [80, 220]
    terms:
      low: ramp(119, 92)
      medium: trapezoid(92, 119, 119, 132)
      high: ramp(119, 132)
  sugar:
    range: [8.1, 15.8]
    terms:
      low: ramp(11.8, 10.3)
      medium: trapezoid(10.3, 11.8, 11.8, 14)
      high: ramp(11.8, 14)
outputs:
  grade:
    terms: ['no', süß, tart]
    aggregation: sum
conjunction: product
rules:
- if "mass (g)" is low then grade is no
- if "mass (g)" is high and sugar is high then grade is süß with 0.5
- if "mass (g)" is high and sugar is low then grade is tart with 0.5
- if "mass (g)" is any then grade is süß with 0.001
