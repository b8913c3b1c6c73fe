from hmdnet.pipeline.preflight import preflight
from hmdnet.pipeline.scripts import script


def main() -> None:
    """Refuse bad params before any work, and hash each stage's code."""
    with script():
        preflight()


if __name__ == "__main__":
    main()
