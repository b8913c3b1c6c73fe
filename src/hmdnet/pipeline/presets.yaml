# What `hmdnet init --preset NAME` changes in params.yaml.

synthetic:
  data.source: build/synthetic

# The default for your own data: small markers in large frames.
roadside:
  data.source: data/raw/dataset
  data.one_class: false
  data.size: 640
  train_base.epochs: 40
  train_sparse.epochs: 15
  finetune.epochs: 30
  gate.min_ap50: 70
  gate.max_false_alarms: 0.05

placards:
  data.source: data/raw/placards
  data.one_class: true
  data.size: 320
  train_base.epochs: 20
  train_sparse.epochs: 10
  finetune.epochs: 30
  gate.min_ap50: 85
  gate.max_false_alarms: 0.4  # few of its pictures lack a marker, so one false alarm is already a large share
