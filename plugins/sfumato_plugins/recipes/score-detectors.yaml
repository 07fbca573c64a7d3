# ODS, OIS, AP and precision-recall curves of several detectors on annotated images
version: 1
params:
  images:
  truth:
  out: score-detectors
  thresholds: 99
sweep:
  detector: [sobel, canny, fuzzy-sobel, fuzzy-graded, fuzzy-sobel-type2, fuzzy-mg]
steps:
  images: {use: read-images, with: {path: "${images}"}}
  edges: {use: "${detector}", from: images}
  scores: {use: evaluate-edges, from: edges, with: {truth: "${truth}", thresholds: "${thresholds}"}}
  table: {use: write-table, from: scores, with: {path: "${out}/scores.csv"}}
  curves: {use: precision-recall, from: scores, with: {path: "${out}/curves.png"}}
