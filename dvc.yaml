# build/code/STAGE is a hash of all the code that the stage runs. build/logs/STAGE is what it logged.
# With `exec`, a stage is DVC's own child in any shell, and so notices if DVC is killed.
stages:
  wait_turn:
    cmd: exec python stages/wait_turn.py
    always_changed: true

  preflight:
    cmd: exec python stages/preflight.py
    always_changed: true
    outs:
      - build/code: {cache: false}

  synthesize:
    cmd: exec python stages/synthesize.py
    params: [data.source]
    deps: [build/code/synthesize]
    outs: [build/synthetic]

  ingest:
    cmd: exec python stages/ingest.py
    params: [data]
    deps: [build/code/ingest, "${data.source}"]
    outs: [build/store, build/validation.zip, build/logs/ingest]

  plan:
    cmd: exec python stages/plan.py
    params: [budget, prune.ratio, prune.method, train_base.model, train_base.start_from, train_sparse.method]
    deps: [build/code/plan, build/store, build/validation.zip]
    outs: [build/plan.json, build/logs/plan]

  train_base:
    cmd: exec python stages/train_base.py
    params: [training, train_base]
    deps: [build/code/train_base, build/store]
    outs: [build/base.safetensors, build/logs/train_base]

  train_sparse:
    cmd: exec python stages/train_sparse.py
    params: [training, train_sparse]
    deps: [build/code/train_sparse, build/store, build/base.safetensors, build/plan.json]
    outs: [build/sparse.safetensors, build/logs/train_sparse]

  prune:
    cmd: exec python stages/prune.py
    params: [prune]
    deps: [build/code/prune, build/store, build/sparse.safetensors, build/plan.json]
    outs: [build/pruned.safetensors, build/logs/prune]

  finetune:
    cmd: exec python stages/finetune.py
    params: [training, finetune]
    deps: [build/code/finetune, build/store, build/base.safetensors, build/pruned.safetensors]
    outs: [build/finetuned.safetensors, build/logs/finetune]

  export:
    cmd: exec python stages/export.py
    params: [data.one_class, export]
    deps: [build/code/export, build/store, build/finetuned.safetensors]
    outs: [build/bundle, build/logs/export]

  benchmark:
    cmd: exec python stages/benchmark.py
    params: [benchmark]
    deps:
      - build/code/benchmark
      - build/store
      - build/validation.zip
      - build/base.safetensors
      - build/finetuned.safetensors
      - build/bundle
    outs: [build/devices, build/comparison.json, build/analysis.json, build/logs/benchmark]

  promote:
    cmd: exec python stages/promote.py
    always_changed: true
    params: [gate, promote]
    deps: [build/validation.zip, build/finetuned.safetensors, build/bundle, build/devices]
    outs:
      - build/verdict.json: {cache: false}
      - build/logs/promote: {cache: false}

  report:
    cmd: exec python stages/report.py
    always_changed: true
    deps: [build/bundle, build/comparison.json, build/analysis.json, build/devices, build/verdict.json]
    outs:
      - build/report.txt: {cache: false}
      - build/report.html: {cache: false}
      - build/logs/report: {cache: false}

metrics:
  - build/logs/benchmark/metrics.json

plots:
  - validation AP50:
      x: epoch
      y:
        build/logs/train_base/epochs.csv: val_ap50
        build/logs/train_sparse/epochs.csv: val_ap50
        build/logs/finetune/epochs.csv: val_ap50
  - box loss:
      x: epoch
      y:
        build/logs/train_base/epochs.csv: box_loss
        build/logs/train_sparse/epochs.csv: box_loss
        build/logs/finetune/epochs.csv: box_loss
