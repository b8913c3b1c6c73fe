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
  finetune.epochs: 100
  gate.min_ap50: 70
  gate.max_false_alarms: 0.05

# For photos of placards, to be found on vehicles near and far. The ready model adds backgrounds to it.
placards:
  data.source: data/raw/placards
  data.one_class: true
  data.size: [640, 384]
  training.batch_size: 16
  training.augment.scale: 1.5
  training.augment.aspect: 1.6
  training.augment.hue: 0.05
  training.augment.window: 256
  training.augment.shape: 64
  training.augment.shrink: 2.5
  training.augment.paste: 2
  training.augment.diamonds: 0.5
  training.augment.blur: 0.2
  training.augment.night: 0.1
  training.augment.fog: 0.1
  train_base.epochs: 60
  train_base.learning_rate: 0.003
  train_sparse.epochs: 8
  train_sparse.learning_rate: 0.003
  finetune.epochs: 200
  finetune.learning_rate: 0.008
  gate.min_ap50: 80
  gate.max_false_alarms: 0.4  # few of its pictures lack a marker, so one false alarm is already a large share

# HMD-Net's section 4.4. It wants a GPU, and thousands of pictures.
paper:
  data.source: data/raw/dataset
  data.one_class: true
  data.size: 640
  training.optimizer: sgd
  training.batch_size: 16
  train_base.model: hmdnet
  train_base.backbone: none
  train_base.epochs: 100
  train_base.learning_rate: 0.01
  budget.parameters: null
  budget.gflops: null
  train_sparse.method: l1
  train_sparse.l1_lambda: 0.0006
  train_sparse.epochs: 200
  train_sparse.learning_rate: 0.01
  prune.ratio: 0.7
  prune.method: normal
  prune.max_ap50_loss: 100
  finetune.distil: false
  finetune.epochs: 200
  finetune.learning_rate: 0.01
  gate.min_ap50: 70

# The obstacle paper's final choice. It gives no schedule, so the optimizer and lambda are HMD-Net's.
obstacles:
  data.source: data/raw/dataset
  data.one_class: false
  data.size: 416
  training.optimizer: sgd
  training.batch_size: 16
  training.augment.mosaic: false
  training.augment.mirror: false
  training.augment.scale: 1
  training.augment.aspect: 1
  training.augment.saturation: 1.5
  training.augment.exposure: 1
  training.augment.hue: 0
  training.augment.angle: 5
  training.augment.shape: 96
  train_base.model: yolov5s
  train_base.backbone: none
  train_base.epochs: 100
  train_base.learning_rate: 0.01
  budget.parameters: null
  budget.gflops: null
  train_sparse.method: l1
  train_sparse.l1_lambda: 0.0006
  train_sparse.epochs: 100
  train_sparse.learning_rate: 0.01
  prune.ratio: 0.3
  prune.method: normal
  prune.max_ap50_loss: 100
  finetune.distil: false
  finetune.epochs: 50
  finetune.learning_rate: 0.01
  gate.min_ap50: 50
