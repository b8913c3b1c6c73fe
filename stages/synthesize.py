from hmdnet.data.synthetic import write_synthetic
from hmdnet.pipeline import paths
from hmdnet.pipeline.inputs import steady_inputs
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.scripts import script


def main() -> None:
    """Generate the synthetic sample, if it is the dataset in use."""
    with script(), steady_inputs("synthesize", params := Params.load(paths.PARAMS)):
        paths.SYNTHETIC.mkdir(parents=True, exist_ok=True)
        if params.data.source == paths.SYNTHETIC:
            write_synthetic(paths.SYNTHETIC)
        else:
            (paths.SYNTHETIC / "unused").touch()  # DVC warns of an empty output


if __name__ == "__main__":
    main()
