"""`hmdnet restore`."""

from contextlib import chdir

from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.champion import open_ledger
from hmdnet.pipeline.git import EDITS_TAG, dvc
from hmdnet.pipeline.origins import Origin
from hmdnet.processes.turns import turn
from hmdnet.registry.address import BUNDLE_TAG
from hmdnet.runtime.bundle import Bundle


def run(name: str, number: int) -> None:
    root = paths.require_workspace()
    with open_ledger(name) as ledger:
        version = ledger.version(str(number))
        origin = Origin.fetch(ledger.client, name, version.number)
    with turn(paths.turn_file(), print), chdir(root):
        origin.check_out()
        print(f"Checked out commit {origin.commit} with the params of {version}.", flush=True)
        print("To go back afterwards: git switch --force - && dvc pull", flush=True)
        try:
            for pointer in origin.pointers:
                dvc("pull", pointer)  # never forced, so that DVC too refuses to delete a picture that it has no copy of
            dvc("pull", "--force", paths.GRAPH)
        except HmdnetError as error:
            advice = f"Where the model was trained, run `hmdnet restore {number}` and `dvc push`; then `dvc pull` here."
            raise HmdnetError(f"{error}\n{advice}") from None
        Bundle.load(paths.BUNDLE, version.tags[BUNDLE_TAG])
    print(f"Its data and outputs are in place, and {paths.BUNDLE} is the registered bundle.")
    if version.tags.get(EDITS_TAG) == "true":
        print("It was trained with changes to code that were not committed. Those could not be brought back.")
