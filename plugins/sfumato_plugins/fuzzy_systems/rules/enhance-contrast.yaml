# Fuzzy contrast enhancement: the picture is stretched from its darkest level to its brightest, and what is
# rather dark or rather bright is pushed further that way.
version: 1
name: enhance-contrast
inputs:
  brightness:
    range: [0, 1]
    terms:
      dark: z_shape(0, 1)
      middle: triangle(0, 0.5, 1)
      bright: s_shape(0, 1)
outputs:
  enhanced:
    range: [0, 1]
    terms:
      black: 0
      same: brightness
      white: 1
rules:
  - if brightness is dark then enhanced is black
  - if brightness is middle then enhanced is same
  - if brightness is bright then enhanced is white
detector:
  features: [grey]
  adapt: true
  gives: image
