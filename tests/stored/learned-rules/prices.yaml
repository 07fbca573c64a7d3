version: 1
inputs:
  mass (g):
    range: [66, 234]
    clamp: true
    terms:
      low: bell(5.407, 141.272, 1.136)
      high: bell(296.139, 136.849, 1.135)
  sugar:
    range: [8.1, 15.8]
    terms: {}
outputs:
  price:
    range: [-1.36, 3.88]
    clamp: true
    defuzzifier: weighted_average
    default: 1.304
    terms:
      rule_1: 1.5525 + 0.024679 * "mass (g)" + 0.09602 * sugar
      rule_2: -8.2484 + 0.020738 * "mass (g)" + 0.09602 * sugar
conjunction: product
rules:
- if "mass (g)" is low then price is rule_1
- if "mass (g)" is high then price is rule_2
