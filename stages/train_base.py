from hmdnet.data.store import Store
from hmdnet.pipeline import paths
from hmdnet.pipeline.phases import finish_phase, make_job, run_phase
from hmdnet.pipeline.stage import stage
from hmdnet.pipeline.start_version import START_TAG, start_digest
from hmdnet.pipeline.starts import new_network, registered_network
from hmdnet.training.job import Job


def main() -> None:
    """Train the full-width network, or take a registered version's in its place."""
    with stage("train_base") as current:
        settings, phase, store = current.params.training, current.params.train_base, Store.open(paths.STORE)

        def prepare() -> Job:
            return make_job(new_network(store, phase, settings), settings, phase)

        if phase.start_from:
            print(f"taking the weights of version {phase.start_from}, without training")
            start = registered_network(store, current.params.promote.name, phase.start_from)
            current.tag({START_TAG: start_digest(current.params)})
            finish_phase(current, store, start, paths.BASE)
        else:
            run_phase(current, store, prepare, paths.BASE)


if __name__ == "__main__":
    main()
