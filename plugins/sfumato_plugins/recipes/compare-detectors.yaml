# Several detectors side by side on a folder of images
version: 1
params:
  images:
  out: compare-detectors
sweep:
  detector: [sobel, fuzzy-sobel, fuzzy-graded, fuzzy-mg]
steps:
  images: {use: read-images, with: {path: "${images}"}}
  edges: {use: "${detector}", from: images}
  save: {use: write-images, from: edges, with: {path: "${out}/${detector}"}}
  sheet: {use: contact-sheet, from: [images, edges], collect: all, with: {path: "${out}/sheet.png"}}
  measures: {use: metrics, from: edges}
  summary: {use: summarise, from: measures, with: {by: detector, path: "${out}/summary.csv"}}
