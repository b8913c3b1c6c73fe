from hmdnet.pipeline.scripts import script
from hmdnet.pipeline.stale_locks import clear_stale_locks


def main() -> None:
    """Wait until no other run uses this workspace, and clear the locks of one that died."""
    with script():
        clear_stale_locks()


if __name__ == "__main__":
    main()
