version: 1
name: tipper
inputs:
  service:
    range: [0, 10]
    terms:
      poor: ramp(5, 0)
      good: triangle(0, 5, 10)
      excellent: ramp(5, 10)
  food:
    range: [0, 10]
    terms:
      bad: ramp(4, 1)
      tasty: ramp(6, 9)
outputs:
  tip:
    range: [0, 25]
    terms:
      small: triangle(0, 5, 12)
      usual: triangle(7, 12.5, 18)
      large: triangle(13, 20, 25)
rules:
  - if service is poor or food is bad then tip is small
  - if service is good then tip is usual
  - if service is excellent or food is tasty then tip is large
