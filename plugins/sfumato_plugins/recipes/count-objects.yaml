# Find, measure and grade the objects in a folder, with overlays and a report
version: 1
params:
  images:
  out: objects
  rules: ""
  keep: []
  colour: ""
  finder: find-objects
steps:
  images: {use: read-images, with: {path: "${images}"}}
  labels: {use: "${finder}", from: images}
  measures: {use: measure-objects, from: [labels, images], with: {rules: "${rules}"}}
  grades: {use: grade-objects, from: measures, with: {rules: "${rules}"}}
  objects: {use: filter-rows, from: grades, with: {where: "${keep}", rules: "${rules}"}}
  kept: {use: keep-objects, from: [labels, objects, measures.images]}
  save: {use: write-images, from: kept, with: {path: "${out}"}}
  table: {use: write-table, from: objects, with: {path: "${out}/objects.csv"}}
  by-image:
    use: summarise-objects
    from: [objects, measures.images]
    with: {rules: "${rules}", path: "${out}/images.csv"}
  by-folder:
    use: summarise-objects
    from: [objects, measures.images]
    with: {by: folder, rules: "${rules}", path: "${out}/folders.csv"}
  outlines:
    use: outline-objects
    from: [images, labels, objects, measures.images]
    with: {colour: "${colour}", rules: "${rules}"}
  overlays: {use: write-images, from: outlines, with: {path: "${out}/overlays"}}
  report:
    use: report-objects
    from: [images, labels, objects, measures.images]
    with: {colour: "${colour}", rules: "${rules}", path: "${out}/report.html"}
