from hmdnet.errors import exit_on_error
from hmdnet.pipeline.preflight import preflight


def main() -> None:
    """Refuse bad params before any work, and hash each stage's code."""
    with exit_on_error():
        preflight()


if __name__ == "__main__":
    main()
