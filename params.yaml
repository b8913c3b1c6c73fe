# `dvc repro` reruns only the stages that a change here affects. docs/pipeline.md explains each setting.

data:
  source: build/synthetic   # the generated sample, or a folder or zip in data/raw/ that DVC tracks
  merge: []                 # several datasets inside the source, as in [north, export.zip] with source: data/raw
  backgrounds: []           # folders or zips beside those, of pictures without markers
  format: auto              # or yolo, voc or coco, where a folder holds several
  labels: []                # the files or folders to take labels from, where it holds several sets
  rename: {}                # as in {Van: Car, Lorry: Truck}; classes with one name are merged
  drop: []                  # classes that become background
  ignore: []                # classes whose boxes count neither for nor against the model
  one_class: true           # train every class as one, named "marker"
  size: 320                 # the input's long side in pixels, or [width, height]; multiples of 32
  max_unusable: 0.05        # ingest stops if a larger share of the files is damaged or missing
  group_by: null            # keep pictures together whose names match alike, as in 'cam\d+'
  split_seed: 0             # another number draws the split anew

training:
  device: auto              # auto, cpu or cuda
  precision: auto           # auto, fp32, bf16 or fp16
  optimizer: adamw          # adamw, or the papers' sgd
  seed: 0
  batch_size: 8             # of all processes together
  processes: 1              # on each host: one for each GPU
  hosts: 1                  # the others run `hmdnet join`
  compiled: false           # torch.compile with CUDA graphs, for long runs on a GPU
  weights: {}               # as in {'^north/': 3}: pictures with that in their names count three times
  augment:
    mosaic: true
    mirror: true
    scale: 1.7              # these four are drawn between 1/x and x, so 1 is off
    aspect: 1.3
    saturation: 1.5
    exposure: 1.5
    hue: 0.03               # share of the colour wheel
    angle: 0                # degrees of tilt, either way
    shape: 0                # pixels by which each batch's size may vary, a multiple of 32
    window: null            # train on cut-outs of at most this side, which is quicker; null for whole pictures
    shrink: 1               # a further factor by which pictures may be made smaller
    paste: 0                # small copies of markers set into each picture
    diamonds: 0             # the share of those to cut out as a diamond; only for placards
    blur: 0                 # these three are shares of the pictures
    night: 0
    fog: 0

train_base:
  model: hmdnet-patch       # hmdnet-patch, hmdnet, yolov5n, yolov5s, yolo-mobilenetv2 or yolo-resnet50
  backbone: imagenet        # imagenet, which is downloaded once; the path of that file; or none
  start_from: null          # null, or a registered version's number: take its weights, and only fine-tune
  epochs: 10
  learning_rate: 0.002

budget:                     # without prune.ratio, the pruned model stays within every limit that is not null
  parameters: 150000
  gflops: 0.42              # at 640x640, as papers quote it
  milliseconds: null        # the network's time, on the device and in the precision below
  device: local
  precision: fp32
  multiple: 16              # of every layer's width

train_sparse:
  method: fade              # fade, or l1: the papers' penalty on gamma
  l1_lambda: 0.0006         # for l1 alone
  epochs: 6
  learning_rate: 0.002

prune:
  ratio: null               # as in 0.7: cut that share of all channels, in place of the budget
  method: regular           # with a ratio: regular, in multiples of 8, or normal
  max_ap50_loss: 1          # in points: a cut that costs more is refused; 100 goes ahead, as the papers do

finetune:
  distil: true              # also learn from the base model's outputs and features
  epochs: 10
  learning_rate: 0.006

export:
  max_false_alarms: null    # as in 0.01: raise the score threshold until at most that share of empty pictures has a box

benchmark:
  devices:                  # `local` or an enrolled device, each with the backend that it must use
    local: auto             # auto, tensorrt or onnxruntime
  precisions: [fp32, fp16, int8]
  timed_seconds: 3          # of each engine; raise it on a machine whose speed wavers
  offline_seconds: 120      # a device that is silent for so long ends the stage
  timeout_minutes: 90       # and so does one that has not answered by then

gate:                       # on validation data; AP50 runs from 0 to 100
  min_ap50: 90
  max_false_alarms: 0.1     # share of the pictures without markers
  max_p95_ms: 100           # for a whole frame
  max_p95_ms_on: {}         # other limits for some devices, as in {xavier: 40}
  max_loss_to_fp32: 1.0
  max_loss_to_champion: 0
  optional_devices: []      # measured, but unable to reject a model

promote:
  name: hmdnet              # of the registered model and the MLflow experiment
  approval: false           # true: a model that passes waits as `canary` for `hmdnet approve`
