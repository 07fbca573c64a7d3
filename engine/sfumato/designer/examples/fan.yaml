# The speed of a fan, in percent, from the temperature in Celsius and the relative humidity.
version: 1
inputs:
  heat:
    range: [10, 40]
    terms:
      cool: ramp(23, 15)
      warm: triangle(17, 25, 33)
      hot: ramp(27, 35)
  humidity:
    range: [0, 100]
    terms:
      dry: ramp(70, 30)
      damp: ramp(30, 70)
outputs:
  fan:
    range: [0, 100]
    terms:
      slow: triangle(0, 10, 45)
      steady: triangle(25, 50, 75)
      fast: triangle(55, 90, 100)
rules:
  - if heat is cool then fan is slow
  - if heat is warm and humidity is dry then fan is steady
  - if heat is warm and humidity is damp then fan is fast with 0.7
  - if heat is hot then fan is fast
