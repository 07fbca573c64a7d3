# Whether fuzzy layers help the template segmenter: placements x readings x folds x seeds
version: 1
description: The IoU of test images with fuzzy layers on the way down, on the way up, on both or nowhere.
params:
  data:
  out: fuzzy-layer-study
  folds: 4
  seeds: 3
  side: 512
  settings: {recipe: paper, images: 20}
presets:
  quick:
    folds: 3
    seeds: 1
    side: 0
    settings: {shrink: 4, size: 48, crops: 4, epochs: 16, augment: 0}
  # Only the paper's best placement, for eight times as long.
  long:
    folds: 3
    fold: [0]
    side: 0
    network: [none, deconv-value]
    settings: {shrink: 4, size: 48, crops: 4, epochs: 128, augment: 0}
  paper: {}
sweep:
  network: [none, conv-value, deconv-value, both-value, conv-entropy, deconv-entropy, both-entropy]
  fold: {count: "${folds}"}
  seed: {count: "${seeds}"}
steps:
  fits:
    use: fit-template
    with:
      data: "${data}"
      network: "${network}"
      folds: "${folds}"
      fold: "${fold}"
      seed: "${seed}"
      side: "${side}"
      settings: "${settings}"
  summary: {use: summarise-ablation, from: fits, with: {path: "${out}/summary.csv"}}
  table: {use: write-table, from: fits, with: {path: "${out}/fits.csv"}}
