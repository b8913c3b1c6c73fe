"""What a marker says that a vehicle carries."""

from typing import List, Optional

from hmdnet.runtime.documents import Frozen


class Cargo(Frozen):
    un_number: str
    hazard_number: Optional[str]
    names: List[str]  # all that the table has for the number
    classes: List[str]

    def __str__(self) -> str:
        more = f" (or {len(self.names) - 1} more)" if len(self.names) > 1 else ""
        known = [self.names[0] + more, f"class {' or '.join(self.classes)}"] if self.names else []
        return ", ".join([f"UN {self.un_number}", *known])
