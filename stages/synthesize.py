from hmdnet.data.synthetic import write_synthetic
from hmdnet.errors import exit_on_error
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import Params


def main() -> None:
    """Generate the synthetic sample, if it is the dataset in use."""
    with exit_on_error():
        paths.SYNTHETIC.mkdir(parents=True, exist_ok=True)
        if Params.load(paths.PARAMS).data.source == paths.SYNTHETIC:
            write_synthetic(paths.SYNTHETIC)
        else:
            (paths.SYNTHETIC / "unused").touch()  # DVC warns of an empty output


if __name__ == "__main__":
    main()
